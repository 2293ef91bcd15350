#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/xray/subtraction_kernels.hpp"

namespace tactus::xray {

struct MaskOptions {
  int skipped_frames = 0;
  int mask_frames = 4;
  bool takes_named_masks = true;                    ///< whether a mask of the input's replaces those frames
  std::optional<std::pair<float, float>> shift_px;  ///< unset finds it in every frame
  bool matches_dose = true;
  float shutter_below = 0;  ///< is a share of the mask's bright parts
};

/// Divides an image by the mean of its first frames, or of those that the input names, moved to where the
/// anatomy is now.
class MaskSubtraction {
 public:
  MaskSubtraction(Stream& stream, ArrayView<const float> live, const FrameState* frame,
                  const MaskOptions& options);

  /// Takes `shift_px` and `shutter_below`. Waits for the device if it sets the shift.
  void set_options(const MaskOptions& options);

  void update_mask() const;
  /// Whether there is a shift or a dose to find, and enough pixels for it.
  bool matches() const { return !pyramid_.empty(); }
  void match_mask() const;
  void subtract() const;

  ArrayView<const float> ratio() const { return {ratio_.data(), matrix_}; }
  const MaskState* state() const { return state_.data(); }

 private:
  void build_pyramid();

  Stream& stream_;
  Plane live_;
  Extent matrix_;
  const FrameState* frame_;
  MaskOptions options_;
  Buffer<float> mask_;
  Buffer<float> ratio_;
  Buffer<MaskState> state_;
  Buffer<MaskResampling> resampling_;
  std::vector<Buffer<float>> pyramid_memory_;
  std::vector<PyramidLevel> pyramid_;  ///< runs from fine to coarse
};

}  // namespace tactus::xray
