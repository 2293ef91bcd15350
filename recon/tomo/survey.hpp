// What a scan's views tell of the detector, on the host. Work on all of them gives way to urgent work.
#pragma once

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

inline float count_at(const Problem& problem, int view, int pixel) {
  const void* counts = problem.counts[view].get();
  return problem.has_floats ? static_cast<const float*>(counts)[pixel]
                            : static_cast<const std::uint16_t*>(counts)[pixel];
}

/// NaN at a defect.
inline float transmission_at(const Problem& problem, int view, int pixel) {
  const Calibration& calibration = problem.calibration;
  if (calibration.defects[pixel] != 0 || !(calibration.flat[pixel] > 0)) return NAN;
  return (count_at(problem, view, pixel) - calibration.offset[pixel]) / calibration.flat[pixel];
}

/// Those without radiation, in order: dropped, misfired, or never written. None if nearly all are.
std::vector<int> find_blank_views(const Problem& problem);

/// The same for views that come one by one, as transmission. Each is compared with the last exposed one.
class BlankViewWatch {
 public:
  bool is_blank(std::span<const float> transmission);

 private:
  double exposed_ = 0.1;  ///< its mean; before the first, that behind a small object
};

/// Of each row, what lies between the shutters: pixels at its ends that never count anything.
std::vector<Range> find_lit_columns(const Problem& problem, const RowLayout& layout);

/// Of a sample of the lit pixels.
float largest_integral(const Problem& problem, const Plan& plan);

/// A ring comes from a pixel whose gain has changed since the flats, and so stands out of the mean of all
/// views. Returns the flat with such stripes, of up to `width` pixels, worked in.
std::vector<float> flat_without_rings(Stream& stream, const Problem& problem, const RowLayout& layout,
                                      int width);

}  // namespace tactus::tomo
