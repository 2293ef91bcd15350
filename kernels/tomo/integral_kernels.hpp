// From the counts of several views to line integrals, by fluoroscopy's corrections.
#pragma once

#include "kernels/xray/defect_kernels.hpp"

namespace tactus {

TACTUS_PORTABLE float line_integral(float transmission) {
  constexpr float kLeastTransmission = 1e-5F;
  constexpr float kLn2 = 0.69314718F;
  return -kLn2 * octaves(larger(transmission, kLeastTransmission));
}

template <class Count>
struct TakeLogarithms {
  RawFrame<Count> first_view;
  const float* inverse_air;  ///< has a value for each view
  float* integrals;

  TACTUS_PORTABLE void operator()(int pixel, int view) const {
    // A pixel that counts nothing has seen less than one photon, and not infinitely dense matter.
    constexpr float kLeastCount = std::is_floating_point_v<Count> ? 0 : 0.5F;
    const int index = view * first_view.matrix.area() + pixel;
    const float count = as_float(first_view.counts[index]) - first_view.offsets[pixel];
    integrals[index] =
        line_integral(larger(count, kLeastCount) * first_view.gains[pixel] * inverse_air[view]);
  }
};

template <class Count>
struct RepairIntegrals {
  RepairDefects<Count> first_view;
  const float* inverse_air;
  float* integrals;

  TACTUS_PORTABLE void operator()(int index, int view) const {
    const int first = view * first_view.raw.matrix.area();
    RepairDefects<Count> repair = first_view;
    repair.raw.counts += first;
    const Defect& defect = repair.defects[index];
    integrals[first + repair.pixel_of(defect)] =
        line_integral(repair.transmission_at(defect) * inverse_air[view]);
  }
};

}  // namespace tactus
