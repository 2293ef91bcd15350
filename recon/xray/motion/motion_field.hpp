#pragma once

#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/range.hpp"
#include "kernels/xray/motion/motion_kernels.hpp"

namespace tactus::xray {

/// Finds where each place of the current image was in a reference image. Both are transmissions, and may
/// differ in dose. kernels/xray/motion/motion_kernels.hpp explains the method.
class MotionField {
 public:
  /// `coarse_noise` is on the device; see MeasurePatches.
  MotionField(Stream& stream, Extent matrix, NoiseModel noise, const float* coarse_noise);

  /// Returns the binned images that the estimate starts from. Devices can share the work of making them.
  const MotionLevel& finest() const { return tree_.images[0]; }
  /// These make some rows of the finest level.
  void set_reference(Plane image, Range rows) const { bin(image, finest().reference, rows); }
  void set_current(Plane image, Range rows) const { bin(image, finest().current, rows); }

  void estimate() const;

  MotionGrid grid() const { return {field_.data(), tree_.nodes[1], 1.0F / tree_.node_px(1)}; }
  /// No displacement is longer than this along either axis.
  int reach_px() const { return 24 * finest().binning; }

 private:
  void bin(Plane image, float* binned, Range rows) const;

  Stream& stream_;
  Extent matrix_;
  NoiseModel noise_;
  const float* coarse_noise_;
  PatchTree tree_{};
  std::vector<Buffer<float>> levels_;
  Buffer<NormalEquations> patches_;
  Buffer<Displacement> field_;
};

}  // namespace tactus::xray
