// Drawing a CT's structures over an X-ray image. See docs/methods/overlay.md.
#pragma once

#include <cstdint>

#include "kernels/image/caption.hpp"
#include "kernels/math/vec3.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// A piece of a structure's surface. Each structure has a bit of its own.
struct Splat {
  Vec3<float> position_mm;
  std::uint32_t bit;
};

/// Takes a point of the CT to (column · w, row · w, w), where w is its share of the way to the detector.
struct PixelProjection {
  Vec3<float> rows[3];
  Vec3<float> of_origin;

  TACTUS_PORTABLE Vec3<float> direction(const Vec3<float>& mm) const {
    return {dot(rows[0], mm), dot(rows[1], mm), dot(rows[2], mm)};
  }
  TACTUS_PORTABLE Vec3<float> point(const Vec3<float>& mm) const { return direction(mm) + of_origin; }
};

/// What changes from image to image.
struct OverlayState {
  PixelProjection projection;
  int is_shown;
  int is_dashed;
  Caption caption;
};

TACTUS_PORTABLE void set_bits_atomically(std::uint32_t* word, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(word, bits);
#else
  if ((__atomic_load_n(word, __ATOMIC_RELAXED) & bits) == 0) __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

/// Sets a splat's bit in the pixels that its ellipsoid covers. The order of the calls makes no difference.
struct CoverPixels {
  const Splat* splats;
  Vec3<float> half_axes_mm[3];
  float least_radius_px;
  const OverlayState* state;
  Extent matrix;
  std::uint32_t* coverage;

  TACTUS_PORTABLE void operator()(int index) const {
    // These bound the work for a pose that is far off.
    constexpr float kNearestShare = 0.05F;
    constexpr float kLongestReachPx = 64;
    const Splat splat = splats[index];
    const PixelProjection projection = state->projection;
    const Vec3<float> at = projection.point(splat.position_mm);
    if (!(at.z > kNearestShare)) return;
    const float scale = 1 / at.z;
    const float x = at.x * scale;
    const float y = at.y * scale;
    float xx = 0;
    float xy = 0;
    float yy = 0;
    TACTUS_UNROLL
    for (const Vec3<float>& half_axis : half_axes_mm) {
      const Vec3<float> step = projection.direction(half_axis);
      const float dx = (step.x - x * step.z) * scale;
      const float dy = (step.y - y * step.z) * scale;
      xx += dx * dx;
      xy += dx * dy;
      yy += dy * dy;
    }
    xx = larger(xx, squared(least_radius_px));
    yy = larger(yy, squared(least_radius_px));
    const float reach_y = smaller(sqrtf(yy), kLongestReachPx);
    const int end_row = first_from(y + reach_y, matrix.height);
    const float slant = xy / yy;
    const float waist = smaller(xx - slant * xy, squared(kLongestReachPx));
    for (int row = first_from(y - reach_y, matrix.height); row < end_row; ++row) {
      const float middle = x + slant * (row - y);
      const float reach_x = sqrtf(larger(waist * (1 - squared(row - y) / yy), 0.0F));
      const int end = first_from(middle + reach_x, matrix.width);
      for (int column = first_from(middle - reach_x, matrix.width); column < end; ++column)
        set_bits_atomically(coverage + row * matrix.width + column, splat.bit);
    }
  }

 private:
  TACTUS_PORTABLE static int first_from(float place, int count) {
    return static_cast<int>(ceilf(clamped(place, 0.0F, static_cast<float>(count))));
  }
};

/// Brightens what is covered, and outlines each structure in white with a darker rim, which shows on white.
struct BlendOverlay {
  const std::uint16_t* greys;
  const std::uint32_t* coverage;
  const OverlayState* state;
  const int* is_held;
  Extent matrix;
  int line_px;
  int dot_px;  ///< is the side of a caption's dot
  float outline_opacity;
  float fill_opacity;
  std::uint32_t unfilled_bits;
  std::uint16_t* result;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    constexpr float kWhite = 65535;
    constexpr float kRimDarkening = 0.3F;
    if (*is_held != 0) return;
    const std::uint32_t own = bits_at(x, y);
    const std::uint32_t left = bits_at(x - line_px, y);
    const std::uint32_t right = bits_at(x + line_px, y);
    const std::uint32_t above = bits_at(x, y - line_px);
    const std::uint32_t below = bits_at(x, y + line_px);
    const bool is_in_gap = state->is_dashed != 0 && (x / (4 * line_px) + y / (4 * line_px)) % 2 != 0;
    float grey = greys[y * matrix.width + x];
    if (state->is_shown != 0 && !is_in_gap) {
      if ((own & ~(left & right & above & below)) != 0) {
        grey += outline_opacity * (kWhite - grey);
      } else if (((left | right | above | below) & ~own) != 0) {
        grey -= kRimDarkening * outline_opacity * grey;
      } else if ((own & ~unfilled_bits) != 0 && state->is_dashed == 0) {
        grey += fill_opacity * (kWhite - grey);
      }
    }
    if (state->caption.covers(x, y, dot_px)) grey = state->caption.is_letter(x, y, dot_px) ? kWhite : 0;
    result[y * matrix.width + x] = static_cast<std::uint16_t>(rintf(grey));
  }

 private:
  TACTUS_PORTABLE std::uint32_t bits_at(int x, int y) const {
    return coverage[clamped(y, 0, matrix.height - 1) * matrix.width + clamped(x, 0, matrix.width - 1)];
  }
};

/// Averages squares of pixels into a view for the tracker. A void frame gives NaN.
struct BinView {
  const float* transmission;
  int frame_width;
  int binning;
  const FrameState* frame;
  int view_width;
  float* view;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const float* corner = transmission + binning * (y * frame_width + x);
    const float sum = sum_of(binning * binning, [&](int index) TACTUS_INLINE_LAMBDA {
      return corner[index / binning * frame_width + index % binning];
    });
    view[y * view_width + x] = frame->is_void != 0 ? NAN : sum / static_cast<float>(binning * binning);
  }
};

}  // namespace tactus
