// Portable kernels that take a field map from the images of two echoes. They work on a square grid of `side`²
// cells, and count phases in turns.
#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"
#include "kernels/sums.hpp"

namespace tactus {

TACTUS_PORTABLE float turns_of(Complex value) { return atan2f(value.im, value.re) * 0.15915494F; }

/// Adds the echoes' phase difference, weighted by their magnitude, to a fading sum for each cell.
struct PoolEchoProducts {
  static constexpr float kFading = 0.5F;

  Extent matrix;
  int cell_pixels;
  int side;
  const Complex* first;
  const Complex* second;
  Complex* pooled;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const Complex sum = sum_of(cell_pixels * cell_pixels, [&](int place) {
      const int x = column * cell_pixels + place % cell_pixels;
      const int y = row * cell_pixels + place / cell_pixels;
      if (x >= matrix.width || y >= matrix.height) return Complex{};
      const Complex a = first[y * matrix.width + x];
      const Complex b = second[y * matrix.width + x];
      const float weight = sqrtf(abs(a) * abs(b));
      return std::isfinite(weight) ? conj(direction_of(a)) * direction_of(b) * weight : Complex{};
    });
    pooled[row * side + column] = pooled[row * side + column] * kFading + sum * (1 - kFading);
  }
};

/// Smooths by a binomial window with a standard deviation of one cell.
struct SmoothEchoProducts {
  int side;
  const Complex* pooled;
  Complex* products;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const auto weight = [](int place) { return place == 2 ? 0.375F : place % 2 == 1 ? 0.25F : 0.0625F; };
    products[row * side + column] = sum_of(25, [&](int place) {
      const int x = column + place % 5 - 2;
      const int y = row + place / 5 - 2;
      if (x < 0 || x >= side || y < 0 || y >= side) return Complex{};
      return pooled[y * side + x] * (weight(place % 5) * weight(place / 5));
    });
  }
};

struct EchoFieldState {
  float faint_signal;  ///< a product of this size counts half
  float offset_turns;  ///< makes the unwrapped phase agree with the products
  float mean_turns;    ///< is what the mean phase is expected to be

  /// Goes from 0 in air to 1 in tissue.
  TACTUS_PORTABLE float confidence(Complex product) const {
    if (!(faint_signal > 0)) return 0;
    const float ratio = norm(product * (1 / faint_signal));
    return ratio * ratio / (1 + ratio * ratio);
  }
};

/// Of the offsets that differ by whole turns, it takes the one that leaves the mean phase nearest to the
/// expected one.
struct MeasureEchoField {
  static constexpr float kFaintShare = 0.06F;

  const Complex* products;
  const float* unwrapped;
  EchoFieldState* state;
  float follow_rate = 0;  ///< is the share of its way that the expected mean goes to this one

  TACTUS_PORTABLE Sums<5> operator()(int cell) const {
    const float size = abs(products[cell]);
    const Complex rest = products[cell] * phasor(-unwrapped[cell]);
    return {size, size * size, size * unwrapped[cell], rest.re, rest.im};
  }
  TACTUS_PORTABLE void finish(const Sums<5>& sums) const {
    const float share = sums.value[0] > 0 ? 1 / sums.value[0] : 0;
    const float offset = turns_of({sums.value[3], sums.value[4]});
    const float surprise = offset + sums.value[2] * share - state->mean_turns;
    const bool is_coherent = hypotf(sums.value[3], sums.value[4]) * share > 0.5F;
    *state = {kFaintShare * sums.value[1] * share, offset - rintf(surprise),
              state->mean_turns + (is_coherent ? follow_rate * (surprise - rintf(surprise)) : 0)};
  }
};

/// The right side of a step of weighted least-squares unwrapping (Ghiglia and Romero, JOSA A 11:107, 1994):
/// by how much the measured slopes towards a cell's neighbours exceed the unwrapped ones. Air prefers none.
struct UnwrappingResidual {
  static constexpr float kAirWeight = 0.05F;

  int side;
  const Complex* products;
  const EchoFieldState* state;
  const float* unwrapped;
  float* residual;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    const int cell = row * side + column;
    const auto towards = [&](bool exists, int step) {
      if (!exists) return 0.0F;
      const Complex other = products[cell + step];
      const float weight = fminf(state->confidence(products[cell]), state->confidence(other));
      const float measured = turns_of(conj(direction_of(products[cell])) * direction_of(other));
      const float slope = unwrapped[cell + step] - unwrapped[cell];
      return weight * (measured - slope) - kAirWeight * (1 - weight) * slope;
    };
    residual[cell] = towards(column > 0, -1) + towards(column + 1 < side, 1) + towards(row > 0, -side) +
                     towards(row + 1 < side, side);
  }
};

/// result = (input · basis)ᵀ, so two in a row transform both axes.
struct TransformRows {
  int side;
  const float* input;
  const float* basis;
  float* result;
  const float* factors = nullptr;  ///< multiply the result; may be null
  bool adds = false;

  TACTUS_PORTABLE void operator()(int column, int row) const {
    float sum = sum_of(side, [&](int i) { return input[row * side + i] * basis[i * side + column]; });
    const int place = column * side + row;
    if (factors != nullptr) sum *= factors[place];
    result[place] = adds ? result[place] + sum : sum;
  }
};

/// Takes the measured phase in tissue, with the whole turns of the unwrapped one, which goes on into the air.
struct CompleteEchoField {
  const Complex* products;
  const EchoFieldState* state;
  const float* unwrapped;
  float* turns;

  TACTUS_PORTABLE void operator()(int cell) const {
    const float smooth = unwrapped[cell] + state->offset_turns;
    turns[cell] = smooth + state->confidence(products[cell]) * turns_of(products[cell] * phasor(-smooth));
  }
};

}  // namespace tactus
