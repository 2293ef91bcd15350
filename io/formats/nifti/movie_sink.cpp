// A movie as NIfTI: x, y, slices, frames, and then echoes and sets.
#include <algorithm>
#include <cmath>
#include <map>

#include "io/fail.hpp"
#include "io/formats/nifti/format.hpp"
#include "io/formats/nifti/nifti_output.hpp"
#include "io/formats/picture/window.hpp"
#include "io/image_kinds.hpp"
#include "io/system/series_table.hpp"
#include "io/time/movie_times.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace {

Millimetres as_vector(const std::array<float, 3>& values) { return {values[0], values[1], values[2]}; }

class NiftiSink : public ImageSink {
 public:
  NiftiSink(std::filesystem::path path, const ScanDescription& scan, const ImageShape& shape)
      : path_(std::move(path)),
        spool_(path_),
        shape_(shape),
        times_(scan),
        is_in_patient_(shape.has_spacing() &&
                       (!is_xray(shape.kind) || (scan.detector && scan.detector->is_mr))),
        thickness_mm_(scan.detector ? scan.detector->slice_thickness_mm : scan.field_of_view_mm[2]) {}

  void write(const ImageView& image) override {
    if (is_in_patient_) note_place(image.label);
    image_bytes_ = bytes_of(image).size();
    spool_.append(image.label, bytes_of(image));
    check_length(spool_.most_frames());
    times_.add(image.label);
    if (image.label.time_ms) starts_ms_[image.label.series].push_back(*image.label.time_ms);
  }

  void finish() override {
    SeriesTable table(spool_, image_bytes_, missing_value(shape_.kind));
    check_length(table.frames());
    if (is_in_patient_)
      std::ranges::stable_sort(table.slices, {}, [this](std::uint16_t slice) { return height_mm(slice); });
    NiftiOutput file(path_, header(table), list_times(table));
    for (const std::uint16_t set : table.sets) {
      for (const std::uint16_t contrast : table.contrasts) {
        for (std::size_t frame = 0; frame < table.frames(); ++frame) {
          for (const std::uint16_t slice : table.slices)
            file.append(table.frame({slice, contrast, set}, frame));
        }
      }
    }
    file.commit();
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail_in(path_, "NIfTI cannot hold {}; write an .h5 or .dcm file", what);
  }

  void check_length(std::size_t frames) const {
    if (frames > INT16_MAX) refuse(fmt::format("more than {} frames", INT16_MAX));
  }

  /// Places count as the same within a tenth of a pixel, anywhere in the image.
  bool is_near(const Millimetres& offset_mm) const {
    return length(offset_mm) <= 0.1 * std::ranges::min(shape_.pixel_spacing_mm);
  }
  bool are_parallel(const SliceGeometry& one, const SliceGeometry& other) const {
    const auto [x_mm, y_mm] = shape_.pixel_spacing_mm;
    return is_near((as_vector(one.read_direction) - as_vector(other.read_direction)) *
                   (0.5 * x_mm * shape_.width)) &&
           is_near((as_vector(one.phase_direction) - as_vector(other.phase_direction)) *
                   (0.5 * y_mm * shape_.height));
  }

  void note_place(const FrameLabel& label) {
    const SliceGeometry& first = places_.try_emplace(label.series.slice, label.geometry).first->second;
    if (!are_parallel(label.geometry, first) ||
        !is_near(as_vector(label.geometry.position_mm) - as_vector(first.position_mm)))
      refuse("a plane that moves");
    if (!are_parallel(places_.begin()->second, places_.rbegin()->second) ||
        !are_parallel(first, places_.begin()->second))
      refuse("slices that are not parallel");
  }

  Millimetres centre_mm(std::uint16_t slice) const { return as_vector(places_.at(slice).position_mm); }
  Millimetres normal() const {
    const SliceGeometry& place = places_.begin()->second;
    return cross(as_vector(place.read_direction), as_vector(place.phase_direction));
  }
  double height_mm(std::uint16_t slice) const { return dot(centre_mm(slice), normal()); }

  /// Returns false if the slices do not tell where they lie, as when a simulation has put all at one place.
  bool place_in_patient(const std::vector<std::uint16_t>& slices, VoxelGrid& grid) const {
    if (!is_in_patient_ || !(length(normal()) > 0.5)) return false;
    const Millimetres first_mm = centre_mm(slices.front());
    Millimetres step_mm = normal() * length(grid.steps[2]);
    if (slices.size() > 1) step_mm = (centre_mm(slices.back()) - first_mm) * (1.0 / (grid.size[2] - 1));
    for (int index = 0; index < grid.size[2]; ++index) {
      if (!is_near(first_mm + step_mm * index - centre_mm(slices[index])))
        refuse("slices at uneven distances");
    }
    if (!(dot(step_mm, normal()) > 1e-3)) return false;
    const SliceGeometry& place = places_.begin()->second;
    grid.steps = {as_vector(place.read_direction) * shape_.pixel_spacing_mm[0],
                  as_vector(place.phase_direction) * shape_.pixel_spacing_mm[1], step_mm};
    const int centre_x = shape_.width / 2;
    const int centre_y = shape_.height / 2;
    grid.origin = first_mm - grid.steps[0] * centre_x - grid.steps[1] * centre_y;
    return true;
  }

  nifti_1_header header(const SeriesTable& table) const {
    const auto or_one = [](float mm) { return mm > 0 && std::isfinite(mm) ? mm : 1.0; };
    VoxelGrid grid{.size = {shape_.width, shape_.height, static_cast<int>(table.slices.size())},
                   .steps = {{{or_one(shape_.pixel_spacing_mm[0]), 0, 0},
                              {0, or_one(shape_.pixel_spacing_mm[1]), 0},
                              {0, 0, or_one(thickness_mm_)}}}};
    const bool is_placed = place_in_patient(table.slices, grid);
    VolumeLabel label{.units = shape_.kind == ImageKind::kPhase ? "rad" : "",
                      .has_axes = is_placed,
                      .has_spacing = shape_.has_spacing()};
    Window window;
    if (const Quantity* quantity = quantity_of(shape_.kind)) {
      label.units = quantity->units;
      label.description = quantity->description;
      window = choose_window(shape_.kind, {}, shape_.full_scale);
    }
    nifti_1_header result = nifti_header(grid, label);
    result.cal_min = window.black;
    result.cal_max = window.white;
    result.dim[4] = static_cast<std::int16_t>(table.frames());
    result.dim[5] = static_cast<std::int16_t>(table.contrasts.size() * table.sets.size());
    result.dim[0] = result.dim[5] > 1 ? 5 : 4;
    result.datatype = shape_.kind == ImageKind::kComplex   ? DT_COMPLEX64
                      : shape_.kind == ImageKind::kDisplay ? DT_UINT16
                                                           : DT_FLOAT32;
    result.bitpix = static_cast<std::int16_t>(8 * image_bytes_ / shape_.pixels());
    if (const std::optional<double> interval_ms = times_.usual_interval_ms()) {
      result.pixdim[4] = static_cast<float>(*interval_ms / 1000);
      result.xyzt_units |= NIFTI_UNITS_SEC;
    }
    return result;
  }

  /// NIfTI knows only one interval, which is untrue where frames were dropped.
  std::string list_times(const SeriesTable& table) const {
    if (!times_.are_known()) return {};
    std::vector<double> frames_ms(table.frames(), INFINITY);
    for (const auto& [series, images_ms] : starts_ms_) {
      for (std::size_t frame = 0; frame < table.frames(); ++frame) {
        if (const auto image = table.image_of(series, frame))
          frames_ms[frame] = std::min(frames_ms[frame], images_ms[*image]);
      }
    }
    return fmt::format(R"({{"time_ms": [{:.12g}]}})", fmt::join(frames_ms, ", "));
  }

  std::filesystem::path path_;
  SeriesSpool spool_;
  ImageShape shape_;
  MovieTimes times_;
  bool is_in_patient_;
  float thickness_mm_;
  std::size_t image_bytes_ = 0;
  std::map<std::uint16_t, SliceGeometry> places_;
  std::map<SeriesKey, std::vector<double>> starts_ms_;
};

}  // namespace

std::unique_ptr<ImageSink> create_nifti_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                             const ImageShape& shape) {
  return with_whole_volumes(std::make_unique<NiftiSink>(path, scan, shape), scan);
}

}  // namespace tactus::io
