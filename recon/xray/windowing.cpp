#include "recon/xray/windowing.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/analysis/team_map.hpp"
#include "kernels/image/histogram.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/dark_anatomy_kernels.hpp"

namespace tactus::xray {

Windowing::Windowing(Stream& stream, ArrayView<const float> image, const FrameState* frame,
                     const WindowOptions& options)
    : stream_(stream),
      image_{image.data, image.matrix.width},
      frame_(frame),
      options_(options),
      samples_(SampleGrid::over(image.matrix, options.samples_per_side)),
      cell_levels_(stream, OpenField::kMostCells * OpenField::kMostCells),
      dark_level_(stream, 1),
      open_cells_(stream, OpenField::kMostCells),
      last_levels_(stream, samples_.count()),
      histogram_(stream, 1),
      window_(stream, 1) {
  start_window();
  std::vector<float> knots(kEqualizerKnots);
  for (int knot = 0; knot < kEqualizerKnots; ++knot) knots[knot] = knot / (kEqualizerKnots - 1.0F);
  knots_ = Buffer<float>(stream, knots);
}

void Windowing::set_options(const WindowOptions& options) {
  const bool is_new = options.fixed != options_.fixed || options.is_logarithmic != options_.is_logarithmic ||
                      options.file.may_be_windowed != options_.file.may_be_windowed;
  options_ = options;
  if (is_new) start_window();
}

void Windowing::start_window() {
  DisplayWindow window{};
  window.is_logarithmic = options_.is_logarithmic;
  const auto [black, white] = options_.fixed.value_or(std::pair(0.01F, 1.0F));
  window.span(black, white);
  stream_.copy(window_.data(), &window, sizeof(window));
  stream_.synchronize();
}

std::vector<int> Windowing::sampled_pixels() const {
  std::vector<int> pixels;
  if (!measures()) return pixels;
  samples_.list_pixels(pixels);
  return pixels;
}

void Windowing::run() const {
  if (!measures()) return;
  const OpenField field{SampleGrid::over(samples_.image, OpenField::kMostCells), open_cells_.data()};
  map(stream_, field.grid.cells, MeasureCells{field.grid.cells, samples_, image_, cell_levels_.data()});
  reduce(stream_, field.grid.count(),
         FindDarkAnatomy{field.grid.cells, cell_levels_.data(), frame_, options_.collimated_below,
                         dark_level_.data()});
  team_map(stream_, 1,
           FindOpenField{field, cell_levels_.data(), frame_, options_.collimated_below, options_.file.white,
                         dark_level_.data()});
  histogram(stream_, samples_.count(),
            FollowLevels{field, samples_, image_, frame_, last_levels_.data(), options_.clipped_share,
                         1 / options_.settling_frames, options_.fixed.has_value(), window_.data(),
                         options_.file, dark_level_.data()},
            histogram_.data());
  if (options_.equalization == 0) return;
  map(stream_, kEqualizerKnots,
      FollowDistribution{histogram_.data(), frame_, window_.data(), options_.equalization, knots_.data()});
}

std::vector<int> grey_curve(double gamma, const std::vector<double>& table, bool inverts) {
  std::vector<int> greys(kGreySteps);
  for (int step = 0; step < kGreySteps; ++step) {
    double grey = std::pow(step / (kGreySteps - 1.0), 1 / gamma);
    if (!table.empty()) {
      const double position = grey * (table.size() - 1);
      const auto entry = static_cast<std::size_t>(position);
      grey = std::lerp(table[entry], table[std::min(entry + 1, table.size() - 1)], position - entry);
    }
    greys[step] = std::lround(UINT16_MAX * (inverts ? 1 - grey : grey));
  }
  return greys;
}

}  // namespace tactus::xray
