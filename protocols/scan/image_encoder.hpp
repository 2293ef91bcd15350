#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/mrd/console_converter.hpp"
#include "io/mrd/image.hpp"
#include "io/stream/packet.hpp"
#include "protocols/pipeline/pipeline.hpp"
#include "sched/frames/frame_end.hpp"

namespace tactus::protocols {

/// Makes MRD messages of a scan's images. docs/wire-protocol.md lists their attributes.
class ImageEncoder {
 public:
  /// Only a live scan has an id. Its images also tell how they fared against their deadlines.
  explicit ImageEncoder(const io::ScanDescription& scan, std::optional<std::int64_t> scan_id = {})
      : unused_describer_(scan), scan_id_(scan_id) {
    if (scan.is_for_console) console_.emplace();
  }

  /// `result` is one of the slot's. The pixels are not copied if the slot lends them.
  io::SharedBytes encode_image(const FrameSlot& slot, const FrameResult& result, const sched::FrameEnd& end);
  /// Each of the further outputs has an image series of its own.
  io::SharedBytes encode_further(const FrameResult& result, const FurtherOutput& further,
                                 const sched::FrameEnd& end);
  /// Returns all of a frame's messages, in the order in which they go out.
  std::vector<io::SharedBytes> encode_frame(const FrameSlot& slot, const sched::FrameEnd& end);

 private:
  /// `output` counts from 0 for the frame's own image, which has no name.
  io::mrd::ImageHeader describe(io::ImageView& image, std::size_t output, const std::string& name);
  void add_frame(const sched::FrameEnd& end);
  template <class Value>
  void add(std::string_view name, const Value& value);

  io::mrd::ImageDescriber unused_describer_;
  std::map<std::size_t, io::mrd::ImageDescriber> describers_;  ///< by output
  std::optional<io::mrd::ConsoleConverter> console_;
  std::optional<std::int64_t> scan_id_;
  std::string attributes_;
  std::vector<float> scratch_;
};

}  // namespace tactus::protocols
