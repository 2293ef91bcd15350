// Kernels that turn a detector's counts into transmission.
#pragma once

#include <type_traits>

#include "kernels/sums.hpp"
#include "kernels/xray/frame_state.hpp"

namespace tactus {

/// Keeps squares and their sums finite, whatever a file of floats holds.
template <class Count>
TACTUS_PORTABLE float as_float(Count count) {
  if constexpr (std::is_floating_point_v<Count>) return clamped(count, -1e12F, 1e12F);
  return static_cast<float>(count);
}

/// A frame with its calibration, for kernels that look at a few pixels.
template <class Count>
struct RawFrame {
  Extent matrix;
  const Count* counts;
  const float* offsets;
  const float* gains;  ///< 0 at defects
  FrameState* frame;

  TACTUS_PORTABLE bool is_good(int pixel) const { return gains[pixel] > 0; }
  TACTUS_PORTABLE float transmission(int pixel) const {
    return (as_float(counts[pixel]) - frame->drift - offsets[pixel]) * gains[pixel];
  }
  TACTUS_PORTABLE int nearest(int x, int y) const {
    return clamped(y, 0, matrix.height - 1) * matrix.width + clamped(x, 0, matrix.width - 1);
  }
};

/// The source of corrected pixels. At a defect the gain is 0 and RepairDefects has put the value in the bias,
/// so defects cost nothing here.
template <class Count>
struct Corrected {
  const Count* counts;
  const float* gains;
  const float* biases;  ///< −offset · gain
  const FrameState* frame;
  int width;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    const int pixel = y * width + x;
    return (as_float(counts[pixel]) - frame->drift) * gains[pixel] + biases[pixel];
  }
};

struct FollowTemperature {
  const float* calibrated_offsets;
  const float* offsets_per_kelvin;
  const float* gains;
  float warming_k;
  float* offsets;
  float* biases;

  TACTUS_PORTABLE void operator()(int pixel) const {
    offsets[pixel] = calibrated_offsets[pixel] + offsets_per_kelvin[pixel] * warming_k;
    biases[pixel] = -offsets[pixel] * gains[pixel];
  }
};

/// How far columns that never see radiation have moved from their offset.
template <class Count>
struct MeasureDrift {
  RawFrame<Count> raw;
  int first_column;
  int columns;

  TACTUS_PORTABLE int count() const { return columns * raw.matrix.height; }
  TACTUS_PORTABLE int pixel_of(int i) const {
    return i / columns * raw.matrix.width + first_column + i % columns;
  }
  TACTUS_PORTABLE Sums<1> operator()(int i) const {
    const int pixel = pixel_of(i);
    return {as_float(raw.counts[pixel]) - raw.offsets[pixel]};
  }
  TACTUS_PORTABLE void finish(const Sums<1>& sums) const { raw.frame->drift = sums.value[0] / count(); }
};

/// Undoes lag. Term k holds back `shares[k]` of every frame and releases it exponentially, so that
///   measured = (1 − Σ shares) · true + Σ shares[k] · stored[k],  stored[k] += rates[k] · (true − stored[k]).
template <int Terms>
struct CorrectLag {
  float shares[Terms];
  float rates[Terms];
  float prompt_share;
  int pixels;
  const FrameState* frame;
  const float* measured;
  float* stored;  ///< [term][pixel]
  float* corrected;

  TACTUS_PORTABLE void operator()(int pixel) const {
    float late = 0;
    TACTUS_UNROLL
    for (int k = 0; k < Terms; ++k) late += shares[k] * stored[k * pixels + pixel];
    const float value = (measured[pixel] - late) / prompt_share;
    const float exposure = frame->is_void ? 0 : value;
    TACTUS_UNROLL
    for (int k = 0; k < Terms; ++k)
      stored[k * pixels + pixel] += rates[k] * (exposure - stored[k * pixels + pixel]);
    const float held = corrected[pixel];
    corrected[pixel] = frame->is_held ? held : value;
  }
};

/// Crops, bins, flips and turns at once.
struct Rearrange {
  const float* origin;  ///< the first pixel of the first bin
  int input_width;
  int step_x;  ///< between bins, in pixels of the input
  int step_y;
  int binning;
  int width;
  float* output;

  TACTUS_PORTABLE void operator()(int x, int y) const {
    const float* bin = origin + x * step_x + y * step_y;
    float sum = 0;
    for (int row = 0; row < binning; ++row) {
      for (int column = 0; column < binning; ++column) sum += bin[row * input_width + column];
    }
    output[y * width + x] = sum / static_cast<float>(binning * binning);
  }
};

}  // namespace tactus
