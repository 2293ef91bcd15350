#include "recon/mri/sliding_window.hpp"

#include <climits>
#include <cmath>

#include "kernels/error.hpp"
#include "kernels/fill.hpp"
#include "kernels/map.hpp"

namespace tactus::mri {
namespace {

constexpr int kDensityIterations = 10;

int window_samples(const DeviceKspace& input, int frames) {
  if (2.0 * frames * input.samples() * input.coils > INT_MAX) {
    throw Error("the sliding window would hold over 2^30 values; lower the setting window_frames");
  }
  return frames * input.samples();
}

}  // namespace

SlidingWindow::SlidingWindow(Stream& stream, const DeviceKspace& input, Extent matrix, int frames)
    : stream_(stream),
      input_(input),
      grid_(ImageGrid::around(matrix)),
      frames_(frames),
      samples_(window_samples(input, frames)),
      spreader_(Spreader::create(stream, {grid_.size, 1, samples_})),
      nufft_(AdjointNufft::create(stream, {grid_.size, input.coils, samples_})),
      points_(stream, samples_),
      density_points_(stream, samples_),
      values_(stream, input.coils * samples_),
      weights_(stream, samples_),
      spread_weights_(stream, 4 * grid_.size * grid_.size),
      weighted_(stream, input.coils * samples_),
      coil_images_(stream, input.coils * grid_.size * grid_.size),
      image_(stream, matrix.area()) {
  stream.fill(points_.data(), kNanByte, points_.bytes());
  stream.fill(density_points_.data(), kNanByte, density_points_.bytes());
}

void SlidingWindow::run(const PhaseReference& reference) {
  const int size = grid_.size;
  map(stream_, {input_.samples(), input_.coils},
      SlideWindow{input_, grid_.matrix, size, frames_, points_.data(), density_points_.data(),
                  values_.data()});
  compensate_density();
  nufft_->apply({points_.data(), weighted_.data(), samples_}, coil_images_.data());
  map(stream_, grid_.matrix,
      CombineCoils{{size, size},
                   size / 2,
                   size / 2,
                   input_.coils,
                   coil_images_.data(),
                   nullptr,
                   nullptr,
                   grid_.matrix,
                   reference,
                   image_.data()});
}

void SlidingWindow::compensate_density() {
  const int cells = 2 * grid_.size;
  map(stream_, samples_, Fill{{1, 0}, weights_.data()});
  for (int iteration = 0; iteration < kDensityIterations; ++iteration) {
    spreader_->spread({density_points_.data(), weights_.data(), samples_}, spread_weights_.data());
    map(stream_, samples_,
        RefineDensityWeights{cells, density_points_.data(), spread_weights_.data(), weights_.data()});
  }
  // The density went through the window twice along each axis, and was counted in cells.
  const float to_area = std::pow(window_spectrum(0), 4) / std::pow(SlideWindow::kDensityCellsPerCycle, 2);
  map(stream_, {samples_, input_.coils},
      ApplyDensityWeights{samples_, weights_.data(), to_area, values_.data(), weighted_.data()});
}

}  // namespace tactus::mri
