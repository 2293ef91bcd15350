// What a scan's views tell of the detector, on the host. Work on all of them gives way to urgent work.
#pragma once

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

inline float count_at(const Problem& problem, int view, int pixel) {
  const CountsView& counts = problem.counts[view].view;
  const auto* floats = std::get_if<ArrayView<const float>>(&counts);
  return floats != nullptr ? floats->data[pixel]
                           : std::get<ArrayView<const std::uint16_t>>(counts).data[pixel];
}

/// Returns NaN at a defect.
inline float transmission_at(const Problem& problem, int view, int pixel) {
  const Calibration& calibration = problem.calibration;
  if (calibration.defects[pixel] != 0 || !(calibration.flat[pixel] > 0)) return NAN;
  return (count_at(problem, view, pixel) - calibration.offset[pixel]) / calibration.flat[pixel];
}

/// Returns the step from one sampled view to the next.
inline int sampling_step(const Problem& problem) {
  constexpr int kSampledViews = 8;
  return divide_up(static_cast<int>(problem.counts.size()), kSampledViews);
}

/// Returns the largest line integral in a sample of the lit pixels.
float largest_integral(const Problem& problem, const ReconstructionPlan& plan);

/// Whether rays that pass beside the volume meet a good part of the object.
bool reaches_beyond_volume(const Problem& problem, const ReconstructionPlan& plan);

/// A ring comes from a pixel whose gain has changed since the flats, and so stands out of the mean of all
/// views. Returns the flat with such stripes, of up to `width` pixels, worked in.
std::vector<float> flat_without_rings(Stream& stream, const Problem& problem, const RowLayout& layout,
                                      int width);

}  // namespace tactus::tomo
