// How bright one view is, and whether it shows air, from a few of its rows. On the host.
#pragma once

#include <optional>
#include <vector>

#include "kernels/tomo/view_rows.hpp"
#include "kernels/xray/calibration.hpp"

namespace tactus::tomo {

/// Levels are transmissions, or counts where the flat is 1.
struct ViewLevels {
  float bright = 0;               ///< what the brightest fiftieth reaches
  std::optional<float> air = {};  ///< the level of an even margin beside an object, or of an empty view
  float depth = 0;                ///< the share of that level which the object takes away in the same rows
  bool is_empty = false;          ///< whether it shows nothing but noise
  bool has_dark_sides = false;    ///< whether its rows are darker at their ends than in the middle
  float mean_integral = 0;        ///< against its air, or else its bright level
};

class LevelMeter {
 public:
  LevelMeter(const Calibration& calibration, const RowLayout& layout);

  /// From any thread.
  ViewLevels measure(const void* counts, bool has_floats) const;
  int sampled_pixels() const { return static_cast<int>(pixels_.size()); }

 private:
  /// A few neighbouring pixels of a row, which are averaged.
  struct Cell {
    Range pixels;  ///< in `pixels_`
    float offset;
    float flat;
  };

  std::vector<int> pixels_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace tactus::tomo
