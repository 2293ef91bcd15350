// The signal model that is chained in front of CoilOperator, and its portable kernels.
#pragma once

#include "kernels/math/pixel_math.hpp"
#include "kernels/mri/coil_model.hpp"
#include "kernels/mri/sample_kernels.hpp"

namespace tactus {

/// Leads from a frame's unknown images, its *maps*, to the *encodings* that are sampled.
///
///   one image             ρ           →  ρ
///   simultaneous slices   ρ₀, ρ₁, …   →  the same; the operator mixes them, since each has its own coils
///   flow                  ρ, w₁, …    →  ρ · exp(Σ contrast · w), one for each set
///   off-resonance         any image   →  that image times each time segment's phasors
///
/// The imaginary part of an *exponent* w is a phase of flow. The contrasts are orthogonal and sum to zero
/// over the sets. So ρ is the sets' geometric mean, and an error in it does not bias their phase differences,
/// for one-sided and balanced encoding alike. Simultaneous slices have neither sets nor segments.
struct SignalModel {
  /// A map holds this multiple of w, so that the data weigh about as much on it as on ρ.
  static constexpr float kExponentLevel = 0.3F;
  /// The real part of w counts only so much, which makes the prior on it far stiffer than that on the phase.
  static constexpr float kMagnitudeShare = 0.2F;

  int slices = 1;
  int sets = 1;
  TimeSegments segments = {};
  Extent matrix = {};  ///< is that of the segments' phasors

  TACTUS_PORTABLE int maps() const { return slices * sets; }
  TACTUS_PORTABLE int segment_count() const { return larger(segments.count, 1); }
  TACTUS_PORTABLE int encodings() const { return maps() * segment_count(); }
  /// Whether the maps are the encodings.
  bool is_identity() const { return sets == 1 && segments.count == 0; }

  /// Returns what a unit of a map, from 1 on, adds to a set's exponent. These are Helmert's contrasts.
  TACTUS_PORTABLE float contrast(int set, int map) const {
    const int entry = set < map ? -1 : set == map ? map : 0;
    return static_cast<float>(entry) * sqrtf(static_cast<float>(sets) / static_cast<float>(map * (map + 1))) /
           kExponentLevel;
  }
  /// Returns what a unit of a set's exponent adds to a map.
  TACTUS_PORTABLE float inverse_contrast(int map, int set) const {
    return contrast(set, map) * squared(kExponentLevel) / static_cast<float>(sets);
  }
  /// The sets share their anatomy, but spins that dephase within a pixel let their magnitudes differ. A model
  /// that forbade this would explain it by a phase that alternates from pixel to pixel.
  TACTUS_PORTABLE Complex damped(Complex exponent) const {
    return {kMagnitudeShare * exponent.re, exponent.im};
  }
  /// Returns a set's exponent at a pixel, whose values in the maps begin at `maps` and lie `pixels` apart.
  TACTUS_PORTABLE Complex exponent(int set, const Complex* maps, int pixels) const {
    Complex sum{};
    for (int map = 1; map < sets; ++map) sum += maps[map * pixels] * contrast(set, map);
    return damped(sum);
  }

  /// Returns a segment's phasor at a pixel of a grid of size². Beyond the matrix, its border goes on.
  TACTUS_PORTABLE Complex phasor_at(int segment, int x, int y, int size) const {
    if (segments.count == 0) return {1, 0};
    const int column = clamped(x - size / 2 + matrix.width / 2, 0, matrix.width - 1);
    const int row = clamped(y - size / 2 + matrix.height / 2, 0, matrix.height - 1);
    return segments.phasors[(segment * matrix.height + row) * matrix.width + column];
  }
};

/// The model at an estimate. Arrays are [frame][set][y][x].
struct ModelPoint {
  SignalModel model;
  int size;
  const Complex* maps;
  Complex* set_factors;  ///< exp(Σ contrast · w), which EncodeMaps keeps for the derivative and its adjoint
};

/// Evaluates the model, or its derivative along `steps`. It runs over the stacked maps.
struct EncodeMaps {
  ModelPoint at;
  const Complex* steps;  ///< may be null
  Complex* encodings;    ///< [frame][set][segment][y][x]

  TACTUS_PORTABLE static Complex exponential(Complex exponent) {
    constexpr float kMostGrowth = 2;  // Only noise asks for more.
    return Complex{cosf(exponent.im), sinf(exponent.im)} *
           expf(clamped(exponent.re, -kMostGrowth, kMostGrowth));
  }

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const auto& [model, size, maps, set_factors] = at;
    const int layer = stacked_y / size;
    const int set = layer % model.sets;
    const int y = stacked_y % size;
    const int own = stacked_y * size + x;
    const int object = own - set * size * size;
    Complex value = steps != nullptr ? steps[object] : maps[object];
    if (model.sets > 1) {
      if (steps != nullptr) {
        value += maps[object] * model.exponent(set, steps + object, size * size);
      } else {
        set_factors[own] = exponential(model.exponent(set, maps + object, size * size));
      }
      value = value * set_factors[own];
    }
    for (int segment = 0; segment < model.segment_count(); ++segment) {
      encodings[((layer * model.segment_count() + segment) * size + y) * size + x] =
          value * model.phasor_at(segment, x, y, size);
    }
  }
};

/// The adjoint of that derivative. It runs over the stacked frames.
struct AdjoinEncodings {
  ModelPoint at;
  PartialSums encodings;
  Complex* result;  ///< is laid out like the maps

  TACTUS_PORTABLE Complex sum_segments(int layer, int x, int y) const {
    Complex sum{};
    for (int segment = 0; segment < at.model.segment_count(); ++segment) {
      const int encoding = layer * at.model.segment_count() + segment;
      sum += conj(at.model.phasor_at(segment, x, y, at.size)) *
             encodings((encoding * at.size + y) * at.size + x);
    }
    return sum;
  }

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const auto& [model, size, maps, set_factors] = at;
    const int pixels = size * size;
    const int y = stacked_y % size;
    const int first_layer = stacked_y / size * model.sets;
    const int object = first_layer * pixels + y * size + x;
    Complex earlier_sets = sum_segments(first_layer, x, y);
    if (model.sets > 1) earlier_sets = conj(set_factors[object]) * earlier_sets;
    // A contrast compares its own set with all earlier ones, which weigh alike.
    for (int set = 1; set < model.sets; ++set) {
      const Complex own = conj(set_factors[object + set * pixels]) * sum_segments(first_layer + set, x, y);
      const Complex compared = own * model.contrast(set, set) + earlier_sets * model.contrast(0, set);
      result[object + set * pixels] = model.damped(conj(maps[object]) * compared);
      earlier_sets += own;
    }
    result[object] = earlier_sets;
  }
};

/// Sums the segments of the first set's gridded data to one image for each coil, which is the conjugate-phase
/// reconstruction. It runs over the stacked coils.
struct JoinSegments {
  SignalModel model;
  int size;
  int coils;
  const Complex* data;  ///< [segment][coil][y][x]
  Complex* images;

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    images[stacked_y * size + x] = sum_of(model.segments.count, [&](int segment) {
      return conj(model.phasor_at(segment, x, stacked_y % size, size)) *
             data[(segment * coils * size + stacked_y) * size + x];
    });
  }
};

}  // namespace tactus
