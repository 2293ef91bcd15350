#include "io/volume/slabs.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "io/image_kinds.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {
namespace {

Millimetres in_doubles(const std::array<float, 3>& values) { return {values[0], values[1], values[2]}; }

class WholeVolumeSink : public ImageSink {
 public:
  WholeVolumeSink(std::unique_ptr<ImageSink> sink, const ScanDescription& scan)
      : sink_(std::move(sink)), slices_(scan.slices_in_volume), thickness_mm_(scan.field_of_view_mm[2]) {}

  void write(const ImageView& image) override {
    if (frames_.empty()) make_blank(image);
    OpenFrame& frame = frames_[slab_of(image.label.series, slices_)];
    const int place = image.label.series.slice % slices_;
    if (frame.has_slice.empty() || frame.has_slice[place] || !are_simultaneous(frame.label, image.label)) {
      complete(frame);
      frame = {image.label, std::vector<bool>(slices_)};
    }
    frame.has_slice[place] = true;
    sink_->write(image);
  }

  void finish() override {
    for (const auto& [slab, frame] : frames_) complete(frame);
    sink_->finish();
  }

 private:
  struct OpenFrame {
    FrameLabel label;  ///< is that of any of its slices
    std::vector<bool> has_slice;
  };

  void make_blank(const ImageView& image) {
    blank_pixels_.assign(image.pixels.size(), missing_value(image.kind));
    blank_greys_.assign(image.greys.size(), 0);
    blank_ = image;
    blank_.pixels = blank_pixels_;
    blank_.greys = blank_greys_;
    blank_.console = nullptr;
  }

  void complete(const OpenFrame& frame) {
    const int first = slab_of(frame.label.series, slices_).slice;
    for (int place = 0; place < std::ssize(frame.has_slice); ++place) {
      if (frame.has_slice[place]) continue;
      blank_.label = label_of_slice(frame.label, first + place, thickness_mm_);
      sink_->write(blank_);
    }
  }

  std::unique_ptr<ImageSink> sink_;
  int slices_;
  float thickness_mm_;
  std::map<SeriesKey, OpenFrame> frames_;  // by slab
  ImageView blank_;
  std::vector<float> blank_pixels_;
  std::vector<std::uint16_t> blank_greys_;
};

}  // namespace

int slices_in_slab(const ScanDescription& scan) {
  return std::max(scan.slices_in_volume, static_cast<int>(scan.simultaneous_slices_mm.size()));
}

SeriesKey slab_of(SeriesKey series, int slices_in_slab) {
  series.slice -= series.slice % slices_in_slab;
  return series;
}

bool are_simultaneous(const FrameLabel& one, const FrameLabel& other) {
  return one.repetition == other.repetition && one.phase == other.phase &&
         one.acquisition_time_stamp == other.acquisition_time_stamp;
}

FrameLabel label_of_slice(FrameLabel label, int slice, float thickness_mm) {
  label.geometry = moved_along_normal(label.geometry, (slice - label.series.slice) * thickness_mm);
  label.series.slice = slice;
  return label;
}

SliceOrder::SliceOrder(std::span<const SliceGeometry> slices) : indices(slices.size()) {
  constexpr PlaneDistance kTolerance{.mm = 0.1F, .degrees = 0.05F};
  const Millimetres axis = cross(in_doubles(slices[0].read_direction), in_doubles(slices[0].phase_direction));
  const Millimetres unit = length(axis) > 0.5 ? axis * (1 / length(axis)) : Millimetres{0, 0, 1};
  normal = {static_cast<float>(unit.x), static_cast<float>(unit.y), static_cast<float>(unit.z)};
  const auto height_mm = [&](int index) { return dot(in_doubles(slices[index].position_mm), unit); };
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, height_mm);

  const auto step_mm = static_cast<float>((height_mm(indices.back()) - height_mm(indices.front())) /
                                          static_cast<double>(std::max<std::size_t>(slices.size() - 1, 1)));
  SliceGeometry lowest = slices[indices.front()];
  lowest.slice_direction = normal;
  for (int place = 0; place < std::ssize(indices); ++place) {
    if (distance_between(moved_along_normal(lowest, place * step_mm), slices[indices[place]])
            .over(kTolerance) > 1)
      return;
  }
  if (step_mm > 1e-3F) spacing_mm = step_mm;
}

std::unique_ptr<ImageSink> with_whole_volumes(std::unique_ptr<ImageSink> sink, const ScanDescription& scan) {
  if (scan.slices_in_volume <= 1) return sink;
  return std::make_unique<WholeVolumeSink>(std::move(sink), scan);
}

}  // namespace tactus::io
