// Portable kernels that estimate the motion between the frames of a window, and predict each frame from the
// one before. The flow is Lucas and Kanade's (IJCAI 1981) on complex images, refined once in each Newton
// step.
#pragma once

#include "kernels/math/pixel_math.hpp"
#include "kernels/mri/newton_kernels.hpp"

namespace tactus {

/// How far tissue has moved since the frame before, in pixels.
struct Shift {
  float x;
  float y;
};

/// Interpolates a square array bilinearly, whose border goes on beyond it. `at` takes an element's index.
template <class At>
TACTUS_PORTABLE Complex sample_square(int side, float x, float y, const At& at) {
  const float u = clamped(x, 0.0F, static_cast<float>(side - 1));
  const float v = clamped(y, 0.0F, static_cast<float>(side - 1));
  const int left = static_cast<int>(u);
  const int top = static_cast<int>(v);
  const auto mixed = [](Complex a, Complex b, float share) { return a + (b - a) * share; };
  const auto along_row = [&](int row) TACTUS_INLINE_LAMBDA {
    return mixed(at(row * side + left), at(row * side + smaller(left + 1, side - 1)),
                 u - static_cast<float>(left));
  };
  return mixed(along_row(top), along_row(smaller(top + 1, side - 1)), v - static_cast<float>(top));
}

/// The frames that are solved together, oldest first. A *layer* is one map of one frame. Arrays are
/// [frame][map][y][x] unless they say otherwise.
struct FrameWindow {
  static constexpr int kCellPixels = 4;  ///< is the side of the cells on which the flow is estimated

  int size;
  int frames;
  Complex* images;        ///< the maps; the frame that has left the window lies just before the first
  Complex* predictions;   ///< each is the frame before, moved along the flow
  float* surprise;        ///< the squared error of the predictions, mixed with its usual value
  Shift* flow;            ///< [frame][map][cell y][cell x]
  float* usual_surprise;  ///< [map][y][x]
  float*
      coil_energy;  ///< [map][y][x]; Σ |c|², so that times a square of ρ it gives one of the combined image
  const InversionState* state;
  int maps = 1;
  /// The maps after the first may be the exponents of flow. Those move as the first does, since a pulse in a
  /// vessel would pass for a motion.
  bool has_exponents = false;

  TACTUS_PORTABLE int pixels() const { return size * size; }
  TACTUS_PORTABLE int frame_pixels() const { return maps * pixels(); }
  TACTUS_PORTABLE int layers() const { return frames * maps; }
  TACTUS_PORTABLE int cells_across() const { return divide_up(size, kCellPixels); }
  TACTUS_PORTABLE int cells() const { return cells_across() * cells_across(); }
  TACTUS_PORTABLE int frame_cells() const { return maps * cells(); }
  /// Returns where a layer's map begins in an array [map][y][x].
  TACTUS_PORTABLE int map_start(int layer) const { return layer % maps * pixels(); }
  /// Kernels run over the layers stacked along y.
  Extent stacked() const { return {size, size * layers()}; }
  Extent stacked_cells() const { return {cells_across(), cells_across() * layers()}; }

  TACTUS_PORTABLE Shift shift_at(int layer, int x, int y) const {
    const auto in_cells = [](int pixel) { return (static_cast<float>(pixel) + 0.5F) / kCellPixels - 0.5F; };
    const Shift* own = flow + layer * cells();
    const Complex shift = sample_square(cells_across(), in_cells(x), in_cells(y), [&](int cell) {
      return Complex{own[cell].x, own[cell].y};
    });
    return {shift.re, shift.im};
  }

  FrameWindow newest() const {
    FrameWindow last = *this;
    const int skipped = frames - 1;
    last.frames = 1;
    last.images += skipped * frame_pixels();
    last.predictions += skipped * frame_pixels();
    last.surprise += skipped * frame_pixels();
    last.flow += skipped * frame_cells();
    return last;
  }
};

/// The normal equations of a shift: gx², gy², gx·gy, and the two right-hand sides.
using FlowMoments = Sums<5>;

/// Linearizes each cell's error of prediction about its present flow. It runs over the stacked cells.
struct SumFlowMoments {
  FrameWindow window;
  FlowMoments* moments;

  TACTUS_PORTABLE void operator()(int cell_x, int stacked_cell_y) const {
    constexpr int kSide = FrameWindow::kCellPixels;
    const int size = window.size;
    const int cell = stacked_cell_y * window.cells_across() + cell_x;
    const int layer = stacked_cell_y / window.cells_across();
    const int start = layer * window.pixels();
    const float* energy = window.coil_energy + window.map_start(layer);
    const Complex* image = window.images + start;
    const Complex* prediction = window.predictions + start;
    const Shift shift = window.flow[cell];
    const auto slope = [&](int i, int step) {
      return (image[i + step] + prediction[i + step] - image[i - step] - prediction[i - step]) * 0.25F;
    };
    moments[cell] = sum_of(kSide * kSide, [&](int place) {
      const int x = clamped(cell_x * kSide + place % kSide, 1, size - 2);
      const int y = clamped(stacked_cell_y % window.cells_across() * kSide + place / kSide, 1, size - 2);
      const int i = y * size + x;
      const Complex gx = slope(i, 1);
      const Complex gy = slope(i, size);
      const Complex change = prediction[i] - image[i] + gx * shift.x + gy * shift.y;
      const float weight = energy[i] * (1.0F / (kSide * kSide));
      return FlowMoments{weight * norm(gx), weight * norm(gy), weight * real_dot(gx, gy),
                         weight * real_dot(gx, change), weight * real_dot(gy, change)};
    });
  }
};

/// Solves for each cell's shift over a binomial neighbourhood, whose standard deviation is five pixels.
struct SolveFlow {
  static constexpr int kReachCells = 3;
  static constexpr float kMostShift = 8;
  static constexpr float kLeastSlope =
      0.25F;  ///< in units of the noise; flatter places are taken to stand still

  FrameWindow window;
  const FlowMoments* moments;

  TACTUS_PORTABLE void operator()(int cell_x, int stacked_cell_y) const {
    constexpr float kBinomial[] = {1.0F / 64,  6.0F / 64, 15.0F / 64, 20.0F / 64,
                                   15.0F / 64, 6.0F / 64, 1.0F / 64};
    const int across = window.cells_across();
    const int cell_y = stacked_cell_y % across;
    const int layer = stacked_cell_y / across;
    const FlowMoments* own_layer =
        moments + (window.has_exponents ? layer - layer % window.maps : layer) * window.cells();
    FlowMoments sums{};
    TACTUS_UNROLL
    for (int dy = -kReachCells; dy <= kReachCells; ++dy) {
      const FlowMoments* row = own_layer + clamped(cell_y + dy, 0, across - 1) * across;
      TACTUS_UNROLL
      for (int dx = -kReachCells; dx <= kReachCells; ++dx) {
        const FlowMoments& term = row[clamped(cell_x + dx, 0, across - 1)];
        const float weight = kBinomial[dy + kReachCells] * kBinomial[dx + kReachCells];
        for (int i = 0; i < FlowMoments::kCount; ++i) sums.value[i] += weight * term.value[i];
      }
    }
    const float floor = squared(kLeastSlope * window.state->noise);
    const float xx = sums.value[0] + floor;
    const float yy = sums.value[1] + floor;
    const float xy = sums.value[2];
    // Along a straight edge, rounding can cancel the determinant.
    const float inverse = 1 / larger(xx * yy - xy * xy, floor * (xx + yy - floor));
    const auto limited = [](float shift) { return clamped(shift, -kMostShift, kMostShift); };
    window.flow[stacked_cell_y * across + cell_x] = {
        limited((yy * sums.value[3] - xy * sums.value[4]) * inverse),
        limited((xx * sums.value[4] - xy * sums.value[3]) * inverse)};
  }
};

/// Lagrange interpolation. An image is moved again in every frame, so few taps would blur it, and a windowed
/// sinc, whose gain exceeds 1 in places, would let unmeasured frequencies grow.
struct LagrangeWeights {
  static constexpr int kTaps = 6;
  static constexpr int kTapsBefore = kTaps / 2 - 1;

  float of_tap[kTaps];

  /// `fraction` is the place between the two middle taps.
  TACTUS_PORTABLE explicit LagrangeWeights(float fraction) {
    constexpr float kScales[kTaps] = {-1.0F / 120, 1.0F / 24, -1.0F / 12, 1.0F / 12, -1.0F / 24, 1.0F / 120};
    float before = 1;
    TACTUS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      of_tap[tap] = before * kScales[tap];
      before *= fraction - static_cast<float>(tap - kTapsBefore);
    }
    float after = 1;
    TACTUS_UNROLL
    for (int tap = kTaps - 1; tap >= 0; --tap) {
      of_tap[tap] *= after;
      after *= fraction - static_cast<float>(tap - kTapsBefore);
    }
  }
};

/// Moves the frame before along the flow. It runs over the stacked layers.
struct PredictFrames {
  static constexpr float kUsualShare = 0.3F;

  FrameWindow window;
  bool is_new;  ///< whether the frame has no image yet, and starts as its prediction

  /// A pixel whose source lies at the border stays where it is.
  TACTUS_PORTABLE Complex moved(const Complex* image, int x, int y, Shift shift) const {
    constexpr int kTaps = LagrangeWeights::kTaps;
    const int size = window.size;
    // The whole pixels are split off first, so that the fraction is as precise everywhere.
    const float steps_x = floorf(-shift.x);
    const float steps_y = floorf(-shift.y);
    const float left = static_cast<float>(x - LagrangeWeights::kTapsBefore) + steps_x;
    const float top = static_cast<float>(y - LagrangeWeights::kTapsBefore) + steps_y;
    const auto last = static_cast<float>(size - kTaps);
    if (!(left >= 0 && left <= last && top >= 0 && top <= last)) return image[y * size + x];

    const LagrangeWeights along_x(-shift.x - steps_x);
    const LagrangeWeights along_y(-shift.y - steps_y);
    const Complex* corner = image + static_cast<int>(top) * size + static_cast<int>(left);
    Complex columns[kTaps]{};
    TACTUS_UNROLL
    for (int row = 0; row < kTaps; ++row) {
      TACTUS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) columns[tap] += corner[row * size + tap] * along_y.of_tap[row];
    }
    Complex value{};
    TACTUS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) value += columns[tap] * along_x.of_tap[tap];
    return value;
  }

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const int layer = stacked_y / window.size;
    const int y = stacked_y % window.size;
    const int i = stacked_y * window.size + x;
    const Complex prediction =
        moved(window.images + (layer - window.maps) * window.pixels(), x, y, window.shift_at(layer, x, y));
    window.predictions[i] = prediction;
    if (is_new) {
      window.images[i] = prediction;
    } else {
      window.surprise[i] = (1 - kUsualShare) * norm(window.images[i] - prediction) +
                           kUsualShare * window.usual_surprise[window.map_start(layer) + y * window.size + x];
    }
  }
};

}  // namespace tactus
