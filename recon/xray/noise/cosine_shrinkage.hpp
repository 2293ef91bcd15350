#pragma once

#include "kernels/buffer.hpp"
#include "kernels/xray/noise/shrinkage_kernels.hpp"

namespace tactus::xray {

/// The spatial filter of kernels/xray/noise/shrinkage_kernels.hpp.
class CosineShrinkage {
 public:
  /// A pixel of the result depends on those up to this far away.
  static constexpr int kReach = PhasePlane::kMargin;

  /// `variances` are each pixel's, as shares of the noise model's. All pointers are to the device.
  CosineShrinkage(Stream& stream, Plane image, const float* variances, Extent matrix, NoiseModel noise,
                  const NoiseSpectrum* spectrum);

  /// `strength` multiplies the noise's variance. The quick form leaves out Wiener's gains and half of the
  /// shifts.
  void run(Range rows, float strength, bool is_quick, float* result) const;

 private:
  PhasePlane plane(int index) const;
  template <Shrinkage Pass>
  void shrink(Range rows, float strength, float* result) const;

  Stream& stream_;
  Plane image_;
  const float* variances_;
  Extent matrix_;
  NoiseModel noise_;
  const NoiseSpectrum* spectrum_;
  Extent padded_;
  Buffer<float> planes_;
};

}  // namespace tactus::xray
