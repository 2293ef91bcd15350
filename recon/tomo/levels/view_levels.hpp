// How bright one view is, and whether it shows air, from a few of its rows. On the host.
#pragma once

#include <optional>
#include <vector>

#include "kernels/array_view.hpp"
#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

/// Levels are transmissions, or counts where the flat is 1.
struct ViewLevels {
  float bright = 0;               ///< what the brightest fiftieth reaches
  std::optional<float> air = {};  ///< the level of an even margin beside an object, or of an empty view
  float depth = 0;                ///< the share of that level which the object takes away in the same rows
  /// How the margin darkens inward, over its outer and its inner part: as a share of its level for each half
  /// of a row.
  float outer_slope = 0;
  float inner_slope = 0;
  bool is_empty = false;      ///< whether it shows nothing but noise
  bool is_saturated = false;  ///< whether its brightest part is cut off at one count, while the rest is noisy
  bool has_dark_sides = false;      ///< whether its rows are darker at their ends than at the axis
  bool has_dark_lit_sides = false;  ///< whether that also holds without what a collimator may cover
  float mean_integral = 0;          ///< against its air, or else its bright level
};

class LevelMeter {
 public:
  LevelMeter(const Calibration& calibration, const RowViews& views);

  /// Any thread may call it.
  ViewLevels measure(const CountsView& counts) const;
  int sampled_pixels() const { return static_cast<int>(pixels_.size()); }

 private:
  /// A few neighbouring pixels of a row, which are averaged.
  struct Cell {
    Range pixels;  ///< in `pixels_`
    float offset;
    float flat;
  };

  Extent matrix_;
  float axis_share_ = 0.5F;  ///< is the share of a row up to the axis
  std::vector<int> pixels_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace tactus::tomo
