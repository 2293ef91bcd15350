#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/modules.hpp"
#include "io/formats/dicom/study_attributes.hpp"
#include "io/image_kinds.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/system/input_file.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace dicom {
namespace {

/// The number of frames and the range of the values come before the pixels, so those wait on disk, each frame
/// after its label.
class Sink : public ImageSink {
 public:
  Sink(const std::filesystem::path& path, const ScanDescription& scan, const ImageShape& shape)
      : spool_(path), movie_{scan, shape}, index_(slices_in_slab(scan)) {
    const bool is_as_read = shape.kind != ImageKind::kDisplay && shape.width == scan.matrix_x &&
                            shape.height == scan.matrix_y && shape.derivation.map == PixelMap{};
    if (scan.detector && scan.detector->is_mr && !is_as_read)
      fail_in(path, "cannot place MR images that an X-ray protocol has changed; write an .h5 or .tif file");
  }

  void write(const ImageView& image) override {
    if ((frames() + 1) * stored_bytes() >= DCM_UndefinedLength) {
      fail_in(spool_.path(), "would exceed the 4 GiB that DICOM allows; write an .h5 or .tif file");
    }
    if (!movie_.is_mr()) movie_.positions.push_back(image.label.carm);
    if (!movie_.is_mr() && image.label.carm.is_second_plane != movie_.positions.front().is_second_plane)
      fail_in(spool_.path(), "can hold only one plane of a biplane scan; write an .h5 file");
    const FrameLabel label = placed(image.label);
    spool_.append(std::as_bytes(std::span(&label, 1)));
    index_.add(label);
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
    const FrameLayout layout = index_.lay_out();
    movie_.slice_spacing_mm = layout.slice_spacing_mm;
    const InputFile spooled(spool_.temporary_path());
    PendingFile file(spool_.path());
    file.append(encode_start(movie_));
    if (movie_.is_mr()) append_frame_groups(layout, spooled, file);
    append_pixels(layout, spooled, file);
    file.commit();
  }

 private:
  std::size_t frames() const { return movie_.source_frames.size(); }
  bool has_floats() const { return movie_.shape.kind != ImageKind::kDisplay; }
  std::size_t stored_bytes() const { return movie_.shape.pixels() * sizeof(std::uint16_t); }
  std::uint64_t start_of_record(std::size_t frame) const {
    return frame * (sizeof(FrameLabel) + stored_bytes() * (has_floats() ? 2 : 1));
  }

  /// The slices of a 3D scan without a field of view lie 1 mm apart, which is the size of their pixels.
  FrameLabel placed(FrameLabel label) const {
    if (movie_.scan.slices_in_volume > 1 && !(movie_.scan.field_of_view_mm[2] > 0))
      label.geometry = moved_along_normal(label.geometry, label.series.slice);
    return label;
  }

  /// Widens the range by this image's, and returns its values.
  std::span<const float> survey(const ImageView& image) {
    const std::span<const float> shown = shown_values(image, values_);
    for (const float value : shown) {
      if (!std::isfinite(value)) continue;
      lowest_ = std::min(lowest_, value);
      highest_ = std::max(highest_, value);
    }
    // A volume's first slice may hold only noise.
    if (movie_.window.empty() || std::cmp_less(frames(), movie_.scan.slices_in_volume))
      movie_.window = wider(movie_.window, choose_window(image.kind, shown, image.full_scale));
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

  void append_frame_groups(const FrameLayout& layout, const InputFile& spooled, PendingFile& file) const {
    // The groups of a long movie would fill the memory, so their sequence is opened and closed here.
    file.append(std::string_view("\0\x52\x30\x92SQ\0\0\xFF\xFF\xFF\xFF", 12));
    for (const IndexedFrame& frame : layout.frames) {
      FrameLabel label;
      spooled.read(start_of_record(frame.image), std::as_writable_bytes(std::span(&label, 1)));
      file.append(encode_frame_groups(movie_, label, frame));
    }
    file.append(std::string_view("\xFE\xFF\xDD\xE0\0\0\0\0", 8));
  }

  void append_pixels(const FrameLayout& layout, const InputFile& spooled, PendingFile& file) {
    file.append(encode_pixel_header(frames() * stored_bytes()));
    std::vector<std::uint16_t> stored(movie_.shape.pixels());
    values_.resize(has_floats() ? stored.size() : 0);
    for (const IndexedFrame& frame : layout.frames) {
      spooled.read(start_of_record(frame.image) + sizeof(FrameLabel),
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
  FrameIndex index_;
  float lowest_ = 0;  // the range includes 0, which stands in for NaN
  float highest_ = 0;
  std::optional<PaddedSteps> steps_;  // for a quantity
  std::vector<float> values_;
};

}  // namespace
}  // namespace dicom

void complete_uids(Study& study) {
  for (std::string* uid : {&study.uid, &study.frame_of_reference_uid}) {
    if (uid->empty()) *uid = dicom::new_uid();
  }
}

std::unique_ptr<ImageSink> create_dicom_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                             const ImageShape& shape) {
  return with_whole_volumes(std::make_unique<dicom::Sink>(path, scan, shape), scan);
}

}  // namespace tactus::io
