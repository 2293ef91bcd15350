// Judges which of several corrections of one frame is the right one.
#pragma once

#include <vector>

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"

namespace tactus::mri {

/// The image of one correction. Off-resonance spreads the edges of the magnitude, and turns detail into
/// ripples of the phase. Both count, since a fine texture misleads the first measure and a rough field the
/// second.
class FocusTrial {
 public:
  FocusTrial(const std::vector<Complex>& image, Extent matrix);

  /// Whether its phase is smoother than that of any blurred image.
  bool is_sharp() const;
  bool is_clearly_sharper_than(const FocusTrial& other) const;
  /// Whether it hardly matters which of the two is taken.
  bool resembles(const FocusTrial& other) const;

 private:
  std::vector<float> magnitudes_;
  double ripple_;
  double blur_;
};

}  // namespace tactus::mri
