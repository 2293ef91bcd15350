#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/modules.hpp"
#include "io/image_kinds.hpp"
#include "io/system/input_file.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::io {
namespace dicom {
namespace {

/// The number of frames and the range of the values come before the pixels, so those wait on disk, each frame
/// after its label.
class Sink : public ImageSink {
 public:
  Sink(const std::filesystem::path& path, const ScanDescription& scan, const ImageShape& shape)
      : spool_(path), movie_{scan, shape} {
    const bool is_as_read = shape.kind != ImageKind::kDisplay && shape.width == scan.matrix_x &&
                            shape.height == scan.matrix_y && shape.derivation.map == PixelMap{};
    if (scan.detector && scan.detector->is_mr && !is_as_read)
      fail_in(path, "cannot place MR images that an X-ray protocol has changed; write an .h5 or .tif file");
  }

  void write(const ImageView& image) override {
    if ((frames() + 1) * stored_bytes() >= DCM_UndefinedLength) {
      fail_in(spool_.path(), "would exceed the 4 GiB that DICOM allows; write an .h5 or .tif file");
    }
    spool_.append(std::as_bytes(std::span(&image.label, 1)));
    spool_.append(has_floats() ? std::as_bytes(survey(image)) : bytes_of(image));
    movie_.series.insert(image.label.series);
    if (frames() == 0) movie_.start_ms = start_ms(movie_.scan.study, image.label);
    movie_.source_frames.push_back(image.label.repetition);
    if (image.label.is_held) movie_.held_frames.push_back(frames());
    movie_.times.add(image.label);
    movie_.has_triggers = movie_.has_triggers || image.label.trigger_ms;
  }

  void finish() override {
    if (const Quantity* quantity = quantity_of(movie_.shape.kind)) {
      steps_ = choose_steps(*quantity);
      movie_.slope = steps_->step;
      movie_.intercept = steps_->intercept();
    } else if (has_floats()) {
      movie_.intercept = lowest_;
      if (highest_ > lowest_) movie_.slope = (highest_ - movie_.intercept) / UINT16_MAX;
    } else {
      movie_.window = choose_window(movie_.shape.kind, {});
    }
    const InputFile spooled(spool_.temporary_path());
    PendingFile file(spool_.path());
    file.append(encode_start(movie_));
    if (movie_.is_mr()) append_frame_groups(spooled, file);
    append_pixels(spooled, file);
    file.commit();
  }

 private:
  std::size_t frames() const { return movie_.source_frames.size(); }
  bool has_floats() const { return movie_.shape.kind != ImageKind::kDisplay; }
  std::size_t stored_bytes() const { return movie_.shape.pixels() * sizeof(std::uint16_t); }
  std::uint64_t start_of_record(std::size_t frame) const {
    return frame * (sizeof(FrameLabel) + stored_bytes() * (has_floats() ? 2 : 1));
  }

  /// Widens the range by this image's, and returns its values.
  std::span<const float> survey(const ImageView& image) {
    const std::span<const float> shown = shown_values(image, values_);
    for (const float value : shown) {
      if (!std::isfinite(value)) continue;
      lowest_ = std::min(lowest_, value);
      highest_ = std::max(highest_, value);
    }
    if (movie_.window.empty()) movie_.window = choose_window(image.kind, shown, image.full_scale);
    return shown;
  }

  /// A dose grows exponentially with the heat, and its peak would leave no steps for the values that matter.
  PaddedSteps choose_steps(const Quantity& quantity) const {
    constexpr float kMostFullScales = 32;
    const float full_scale = movie_.window.white;
    const double peak = std::clamp(std::max(-lowest_, highest_), full_scale, kMostFullScales * full_scale);
    const int zero = quantity.is_signed ? INT16_MAX + 1 : 1;
    return {peak / (UINT16_MAX - zero), zero, UINT16_MAX};
  }

  void append_frame_groups(const InputFile& spooled, PendingFile& file) const {
    // The groups of a long movie would fill the memory, so their sequence is opened and closed here.
    file.append(std::string_view("\0\x52\x30\x92SQ\0\0\xFF\xFF\xFF\xFF", 12));
    std::map<SeriesKey, std::size_t> frames_so_far;
    for (std::size_t frame = 0; frame < frames(); ++frame) {
      FrameLabel label;
      spooled.read(start_of_record(frame), std::as_writable_bytes(std::span(&label, 1)));
      file.append(encode_frame_groups(movie_, label, ++frames_so_far[label.series]));
    }
    file.append(std::string_view("\xFE\xFF\xDD\xE0\0\0\0\0", 8));
  }

  void append_pixels(const InputFile& spooled, PendingFile& file) {
    file.append(encode_pixel_header(frames() * stored_bytes()));
    std::vector<std::uint16_t> stored(movie_.shape.pixels());
    values_.resize(has_floats() ? stored.size() : 0);
    for (std::size_t frame = 0; frame < frames(); ++frame) {
      spooled.read(start_of_record(frame) + sizeof(FrameLabel),
                   has_floats() ? std::as_writable_bytes(std::span(values_))
                                : std::as_writable_bytes(std::span(stored)));
      std::transform(values_.begin(), values_.end(), stored.begin(), [&](float value) -> long {
        if (steps_) return (*steps_)(value);
        return std::lrint(((std::isfinite(value) ? value : 0) - movie_.intercept) / movie_.slope);
      });
      file.append(std::as_bytes(std::span(stored)));
    }
  }

  PendingFile spool_;
  Movie movie_;
  float lowest_ = 0;  // the range includes 0, which stands in for NaN
  float highest_ = 0;
  std::optional<PaddedSteps> steps_;  // for a quantity
  std::vector<float> values_;
};

}  // namespace
}  // namespace dicom

std::unique_ptr<ImageSink> create_dicom_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                             const ImageShape& shape) {
  return std::make_unique<dicom::Sink>(path, scan, shape);
}

}  // namespace tactus::io
