#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus {

template <int ReachX, int ReachY>
struct WeightedSum {
  static constexpr int kReachX = ReachX;
  static constexpr int kReachY = ReachY;

  float weights[2 * ReachY + 1][2 * ReachX + 1];

  template <class At>
  TACTUS_PORTABLE float operator()(const At& at, int /*x*/, int /*y*/) const {
    float sum = 0;
    TACTUS_UNROLL
    for (int dy = -ReachY; dy <= ReachY; ++dy) {
      TACTUS_UNROLL
      for (int dx = -ReachX; dx <= ReachX; ++dx) sum += weights[dy + ReachY][dx + ReachX] * at(dx, dy);
    }
    return sum;
  }
};

template <int Reach>
using RowsThenColumns = Filtered<Filtered<Plane, WeightedSum<Reach, 0>>, WeightedSum<0, Reach>>;

/// Overlapping squares for convolution through the FFT. The kernel is real, so one transform takes two of
/// them: as its real and its imaginary part.
struct FftTiles {
  static constexpr int kSide = 256;
  static constexpr int kMargin = 15;
  static constexpr int kStep = kSide - 2 * kMargin;

  Extent image;

  TACTUS_PORTABLE int columns() const { return divide_up(image.width, kStep); }
  /// Tiles that are paired lie one above the other.
  TACTUS_PORTABLE int pairs() const { return columns() * divide_up(image.height, 2 * kStep); }
};

struct GatherTiles {
  FftTiles tiles;
  Plane image;
  Complex* pairs;

  TACTUS_PORTABLE void operator()(int column, int line) const {
    const int pair = line / FftTiles::kSide;
    const int x = pair % tiles.columns() * FftTiles::kStep + column - FftTiles::kMargin;
    const int y = pair / tiles.columns() * 2 * FftTiles::kStep + line % FftTiles::kSide - FftTiles::kMargin;
    const auto at = [&](int row) TACTUS_INLINE_LAMBDA {
      return image(clamped(x, 0, tiles.image.width - 1), clamped(row, 0, tiles.image.height - 1));
    };
    pairs[line * FftTiles::kSide + column] = {at(y), at(y + FftTiles::kStep)};
  }
};

struct MultiplyTiles {
  const Complex* spectrum;
  Complex* pairs;

  TACTUS_PORTABLE void operator()(int frequency, int pair) const {
    Complex& value = pairs[pair * FftTiles::kSide * FftTiles::kSide + frequency];
    value = value * spectrum[frequency];
  }
};

struct ScatterTiles {
  FftTiles tiles;
  const Complex* pairs;
  StorePixel store;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const int pair = y / (2 * FftTiles::kStep) * tiles.columns() + x / FftTiles::kStep;
    const int line = pair * FftTiles::kSide + y % FftTiles::kStep + FftTiles::kMargin;
    const Complex& value = pairs[line * FftTiles::kSide + x % FftTiles::kStep + FftTiles::kMargin];
    store(x, y, y / FftTiles::kStep % 2 == 0 ? value.re : value.im);
  }
};

}  // namespace tactus
