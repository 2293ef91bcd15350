#pragma once

#include <optional>

#include "io/detector/pixel_coding.hpp"
#include "io/frame_source.hpp"
#include "io/mrd/message.hpp"
#include "io/notes.hpp"
#include "io/time/image_clock.hpp"

namespace tactus::io {

/// Turns MRD images into X-ray frames.
class ImageIngest {
 public:
  /// The first image describes the detector.
  ImageIngest(const mrd::Message& first, const SourceOptions& options, Notes& notes);

  /// Uses the storage of `frame` again. With the `owner` of the message's bytes, counts may stay in there.
  void decode(const mrd::Message& image, const std::shared_ptr<const void>& owner, DetectorFrame& frame);
  const ScanDescription& description() const { return description_; }
  double tick_ms() const { return clock_->tick_ms(); }

 private:
  Notes& notes_;
  std::uint16_t data_type_;
  bool takes_pictures_;
  ScanDescription description_;
  std::optional<CountDecoder> decoder_;
  std::optional<ImageClock> clock_;
  Counts stored_;
  std::uint16_t images_ = 0;  // The count wraps, as the label's field does.
  std::uint16_t other_frames_ = 0;
  int counted_others_ = 0;  // the leading darks and flats, if the sender's repetition has counted them
};

}  // namespace tactus::io
