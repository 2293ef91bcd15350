#pragma once

#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/range.hpp"
#include "kernels/xray/motion/motion_kernels.hpp"

namespace tactus::xray {

enum class Reference {
  kRecent,  ///< is a frame or so old
  kMask,    ///< may lie up to half of the image away, and be turned; it has gaps, and needs more exactness
};

/// Finds where each place of the current image was in a reference image. Both are transmissions, and may
/// differ in dose. kernels/xray/motion/motion_kernels.hpp explains the method.
class MotionField {
 public:
  /// `coarse_noise` is on the device; see MeasurePatches.
  MotionField(Stream& stream, Extent matrix, NoiseModel noise, const float* coarse_noise,
              Reference reference = Reference::kRecent);

  /// Returns the binned images that the estimate starts from. Devices can share the work of making them.
  const MotionLevel& finest() const { return tree_.images[0]; }
  /// These make some rows of the finest level.
  void set_reference(Plane image, Range rows) const { bin(image, finest().reference, rows); }
  void set_current(Plane image, Range rows) const { bin(image, finest().current, rows); }

  /// For a mask, this has a value for each pixel of the finest level: NaN to leave it out of both images,
  /// else 0.
  float* gaps() const { return gaps_.data(); }

  void estimate() const;
  /// Makes the coarser levels, as `estimate` does first.
  void halve() const;
  const MotionLevel& halved() const { return tree_.images[1]; }

  MotionGrid grid() const { return {field_.data(), tree_.nodes[1], 1.0F / tree_.node_px(1)}; }
  /// No displacement is longer than this along either axis, unless the reference is a mask.
  int reach_px() const { return 24 * finest().binning; }

 private:
  void bin(Plane image, float* binned, Range rows) const;
  void estimate_for_mask() const;
  void solve(int finest_level, bool refines = false) const;

  Stream& stream_;
  Extent matrix_;
  NoiseModel noise_;
  const float* coarse_noise_;
  Reference reference_;
  PatchTree tree_{};
  std::vector<Buffer<float>> levels_;
  Buffer<NormalEquations> patches_;
  Buffer<Displacement> field_;
  Buffer<float> gaps_;
  Buffer<float> shift_scores_;
  Buffer<WholeMotion> whole_;
};

}  // namespace tactus::xray
