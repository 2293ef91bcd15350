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
///   flow                  ρ, z₁, …    →  ρ, ρ·z₁, …, one for each set
///   off-resonance         any image   →  that image times each time segment's phasors
///
/// A phase factor z is complex, so the model is bilinear, and has no wraps in which a solver could stick.
/// Simultaneous slices have neither sets nor segments.
struct SignalModel {
  /// A map holds this multiple of z, which is about the size of ρ.
  static constexpr float kFactorLevel = 0.3F;

  int slices = 1;
  int sets = 1;
  TimeSegments segments = {};
  Extent matrix = {};  ///< is that of the segments' phasors

  TACTUS_PORTABLE int maps() const { return slices * sets; }
  TACTUS_PORTABLE int segment_count() const { return larger(segments.count, 1); }
  TACTUS_PORTABLE int encodings() const { return maps() * segment_count(); }
  /// Whether the maps are the encodings.
  bool is_identity() const { return sets == 1 && segments.count == 0; }

  /// Returns a segment's phasor at a pixel of a grid of size². Beyond the matrix, its border goes on.
  TACTUS_PORTABLE Complex phasor_at(int segment, int x, int y, int size) const {
    if (segments.count == 0) return {1, 0};
    const int column = clamped(x - size / 2 + matrix.width / 2, 0, matrix.width - 1);
    const int row = clamped(y - size / 2 + matrix.height / 2, 0, matrix.height - 1);
    return segments.phasors[(segment * matrix.height + row) * matrix.width + column];
  }
};

/// Evaluates the model at `maps`, or its derivative there along `steps`. It runs over the stacked maps.
struct EncodeMaps {
  SignalModel model;
  int size;
  const Complex* maps;   ///< [frame][set][y][x]
  const Complex* steps;  ///< may be null
  Complex* encodings;    ///< [frame][set][segment][y][x]

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const int layer = stacked_y / size;
    const int y = stacked_y % size;
    const int own = stacked_y * size + x;
    const int object = own - layer % model.sets * size * size;
    Complex value = steps != nullptr ? steps[object] : maps[object];
    if (own != object) {
      value = value * maps[own];
      if (steps != nullptr) value += maps[object] * steps[own];
      value = value * (1 / SignalModel::kFactorLevel);
    }
    for (int segment = 0; segment < model.segment_count(); ++segment) {
      encodings[((layer * model.segment_count() + segment) * size + y) * size + x] =
          value * model.phasor_at(segment, x, y, size);
    }
  }
};

/// The adjoint of that derivative. It runs over the stacked frames.
struct AdjoinEncodings {
  SignalModel model;
  int size;
  const Complex* maps;
  PartialSums encodings;
  Complex* result;  ///< is laid out like the maps

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const int pixels = size * size;
    const int y = stacked_y % size;
    const int first_layer = stacked_y / size * model.sets;
    const auto of_set = [&](int set) {
      Complex sum{};
      for (int segment = 0; segment < model.segment_count(); ++segment) {
        const int layer = (first_layer + set) * model.segment_count() + segment;
        sum += conj(model.phasor_at(segment, x, y, size)) * encodings(layer * pixels + y * size + x);
      }
      return sum;
    };
    const int object = first_layer * pixels + y * size + x;
    Complex of_object = of_set(0);
    for (int set = 1; set < model.sets; ++set) {
      const Complex value = of_set(set) * (1 / SignalModel::kFactorLevel);
      of_object += conj(maps[object + set * pixels]) * value;
      result[object + set * pixels] = conj(maps[object]) * value;
    }
    result[object] = of_object;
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
