// Blades that let much radiation through. They are as bright as dark anatomy, so only their edges tell them
// from it: these are long, straight and sharp, and all is darker from there to the image's border.
#pragma once

#include "kernels/image/image_expression.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/motion/motion_grid.hpp"
#include "kernels/xray/subtraction/field_edge.hpp"

namespace tactus {

TACTUS_PORTABLE int nearest_pixel(float place) { return Between::at(place + 0.5F).before; }

TACTUS_PORTABLE float mean_around(const Plane& image, Extent matrix, float x, float y) {
  const int column = nearest_pixel(x);
  const int row = nearest_pixel(y);
  return mean_of_3x3([&](int dx, int dy) TACTUS_INLINE_LAMBDA {
    return image(clamped(column + dx, 0, matrix.width - 1), clamped(row + dy, 0, matrix.height - 1));
  });
}

/// Scores straight lines in the outer half of the image, as in a Hough transform.
struct ScoreBlades {
  static constexpr int kSamples = 48;

  Plane mask;
  Extent matrix;
  const FrameState* frame;
  Blade* lines;

  TACTUS_PORTABLE void operator()(int distance, int angle) const {
    const float radians = angle * (6.2831853F / Blade::kAngles);
    Blade line{cosf(radians), sinf(radians), 0, 0};
    const float corner_px = (fabsf(line.normal_x) * matrix.width + fabsf(line.normal_y) * matrix.height) / 2;
    line.distance_px = corner_px * (0.45F + 0.55F * distance / Blade::kDistances);
    line.score = score_of(line);
    lines[angle * Blade::kDistances + distance] = line;
  }

  TACTUS_PORTABLE float score_of(const Blade& line) const {
    const float side_px = smaller(matrix.width, matrix.height);
    const float penumbra_px = larger(side_px / 32, 4.0F);
    const float spacing_px = larger(matrix.width, matrix.height) / static_cast<float>(kSamples);
    int lit = 0;
    int falls = 0;
    float score = 0;
    for (int sample = 0; sample < kSamples; ++sample) {
      const float along = (sample - (kSamples - 1) / 2.0F) * spacing_px;
      const float x = matrix.width / 2.0F + line.normal_x * line.distance_px - line.normal_y * along;
      const float y = matrix.height / 2.0F + line.normal_y * line.distance_px + line.normal_x * along;
      const float dx = line.normal_x * penumbra_px;
      const float dy = line.normal_y * penumbra_px;
      if (x + dx < 0 || x + dx >= matrix.width || y + dy < 0 || y + dy >= matrix.height) continue;
      const auto level = [&](int out) { return mean_around(mask, matrix, x + out * dx, y + out * dy); };
      const float open = level(0);
      const float behind = level(1);
      // An opaque blade is traced more exactly by its rays.
      if (!(behind > larger(0.02F * frame->level, 0.06F * open))) continue;
      ++lit;
      if (!(behind < 0.75F * open) || !(larger(level(2), level(4)) < 0.75F * open)) continue;
      const float fall = octaves(open / behind);
      if (!(fabsf(octaves(larger(level(-1) / open, 1e-3F))) < 0.35F * fall)) continue;
      ++falls;
      score += fall;
    }
    // Scatter hides the edge where the anatomy is dark.
    return falls * spacing_px > 0.28F * side_px && falls > 0.68F * lit ? score : 0;
  }
};

/// Keeps the best line of each direction.
struct ChooseBlades {
  const Blade* lines;
  Blade* blades;

  TACTUS_PORTABLE void operator()(int angle) const {
    const Blade* best = lines + angle * Blade::kDistances;
    for (const Blade *line = best, *end = best + Blade::kDistances; line < end; ++line)
      best = line->score > best->score ? line : best;
    blades[angle] = *best;
  }
};

/// Returns after how many steps of (dx, dy) from (x, y) the first blade's penumbra begins.
TACTUS_PORTABLE float reach_to_blade(const Blade* blades, Extent matrix, float x, float y, float dx,
                                     float dy) {
  constexpr int kRivals = 5;
  float reach = FieldEdge::kUnbounded;
  for (int angle = 0; angle < Blade::kAngles; ++angle) {
    const Blade blade = blades[angle];
    if (blade.score == 0) continue;
    bool is_best = true;
    for (int turn = -kRivals; turn <= kRivals; ++turn)
      is_best &= blades[(angle + turn + Blade::kAngles) % Blade::kAngles].score <= blade.score;
    const float approach = blade.normal_x * dx + blade.normal_y * dy;
    const float gap_px = blade.distance_px - blade.normal_x * (x - matrix.width / 2.0F) -
                         blade.normal_y * (y - matrix.height / 2.0F);
    if (is_best && approach > 0 && gap_px > 0) reach = smaller(reach, gap_px / approach);
  }
  return reach;
}

}  // namespace tactus
