#pragma once

#include <memory>
#include <optional>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/image/caption.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/range.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/subtraction/field_edge.hpp"
#include "kernels/xray/subtraction/states.hpp"

namespace tactus::xray {

class MotionField;

struct MaskOptions {
  int skipped_frames = 0;
  int mask_frames = 4;
  bool takes_named_masks = true;         ///< whether a mask of the input's replaces those frames
  int request = 0;                       ///< a change of it takes a new mask
  std::optional<Displacement> shift_px;  ///< is the anatomy's since the mask; unset finds a field of them
  bool matches_dose = true;
  bool finds_blades = true;  ///< whether translucent blades bound the field, as opaque ones do
  float shutter_below = 0;   ///< is a share of the mask's bright parts
};

/// Where a subtraction leaves its result.
struct Ratio {
  StorePixel pixels;
  StorePixel variances;  ///< are shares of the variance that `frame` gives
  FrameState* frame;
};

/// Divides an image by the mean of its first frames, or of those that the input names, warped to where the
/// anatomy is now.
class MaskSubtraction {
 public:
  /// `coarse_noise` is on the device; see MeasurePatches.
  MaskSubtraction(Stream& stream, ArrayView<const float> live, NoiseModel noise, const float* coarse_noise,
                  const MaskOptions& options);
  ~MaskSubtraction();

  /// Takes `request`, `shift_px` and `shutter_below`. Waits for the device if a shift is given.
  void set_options(const MaskOptions& options);

  // A frame takes these in turn. The first two read the whole image.
  void update_mask() const;
  void match_mask() const;
  /// `live_variances` may be null.
  void subtract(Range rows, const float* live_variances, const Ratio& ratio) const;

  const MaskState* state() const { return state_.data(); }
  const MaskMatch* match() const { return match_.data(); }

 private:
  friend class Roadmap;

  void set_shift();
  void find_field() const;
  /// Writes the caption if the flag on the device is set.
  void mark(const Caption& caption, const int* is_wanted, Range rows, const FrameState* frame,
            StorePixel image) const;
  bool estimates_motion() const { return motion_ && !options_.shift_px; }
  MotionGrid motion() const;
  Plane mask() const { return {mask_.data(), matrix_.width}; }
  Range all_rows() const;

  Stream& stream_;
  Plane live_;
  Extent matrix_;
  NoiseModel noise_;
  const float* coarse_noise_;
  MaskOptions options_;
  Buffer<MaskState> state_;
  Buffer<float> mask_;
  Buffer<float> anatomy_;  ///< is the mask without the collimator's shadow
  Buffer<float> cell_levels_;
  Buffer<std::uint64_t> open_cells_;
  Buffer<Blade> lines_;
  Buffer<Blade> blades_;
  Buffer<FieldEdge> edge_;
  std::unique_ptr<MotionField> motion_;  ///< is null for a tiny image
  Buffer<Displacement> given_motion_;
  Buffer<MatchSample> samples_;
  Buffer<MaskMatch> match_;
};

}  // namespace tactus::xray
