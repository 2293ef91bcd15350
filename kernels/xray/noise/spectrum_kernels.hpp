// The noise's power spectrum. A scintillator blurs the noise, so coarse noise is stronger than the
// differences between neighbouring pixels suggest.
#pragma once

#include "kernels/image/histogram_bins.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/math/fast_math.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/noise/cosine_transform.hpp"

namespace tactus {

/// Powers are multiples of the NoiseModel's variance.
struct NoiseSpectrum {
  static constexpr int kRings = 8;

  float of_rings[kRings];  ///< is the power of the cosines in each ring of frequencies
  float of_pixels;         ///< is the mean over all frequencies
  float coarse;            ///< is the power at frequency 0
  float squared_blur_px;   ///< belongs to the Gaussian that explains the lower frequencies

  /// Rings lie at the radii 1 to 8, in cycles per 16 pixels. The last one also takes the corner.
  TACTUS_PORTABLE static constexpr int ring_of(int row, int column) {
    const int square = row * row + column * column;
    return (square > 2) + (square > 6) + (square > 12) + (square > 20) + (square > 30) + (square > 42) +
           (square > 56);
  }

  TACTUS_PORTABLE static constexpr NoiseSpectrum white() { return {{1, 1, 1, 1, 1, 1, 1, 1}, 1, 1, 0}; }
};

/// Amplitudes of cosines, in octaves. Each ring has such an axis in the histogram.
using RingAxis = Axis<0, 120, -12, 8>;

/// Finds the bins of the cosines of a few hundred blocks of 8 × 8 pixels. In the change since the last frame,
/// the anatomy has cancelled. Without one, the frame itself has to do.
struct BinCosines {
  Plane image;
  Plane change;           ///< is in standard deviations of the model, and 0 where it is unknown
  const int* has_change;  ///< may be null
  SampleGrid corners;     ///< of the blocks
  NoiseModel noise;
  int* bins;  ///< [cosine][block]

  TACTUS_PORTABLE void operator()(int index) const {
    const int left = corners.x_of(index);
    const int top = corners.y_of(index);
    const bool uses_change = has_change != nullptr && *has_change != 0;
    const Plane source = uses_change ? change : image;
    float block[dct::kArea];
    float level = 0;
    float least = INFINITY;
    int repeats = 0;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      const int place = row * dct::kSide + column;
      const float pixel = image(left + column, top + row);
      level += pixel * (1.0F / dct::kArea);
      block[place] = source(left + column, top + row);
      least = smaller(least, fabsf(block[place]));
      repeats += column > 0 && pixel == image(left + column - 1, top + row);
    });
    dct::forward_block(block);
    // Neither the collimator's shadow nor an area that is clipped or painted over has quantum noise.
    const bool counts = level > 0.05F * noise.frame->level && repeats < 52 && (least > 0 || !uses_change);
    const float scale = uses_change ? 0 : octaves(noise.variance(level)) / 2;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      const int place = row * dct::kSide + column;
      const int bin = RingAxis::bin(octaves(fabsf(block[place])) - scale);
      bins[place * corners.count() + index] =
          counts && place > 0 ? NoiseSpectrum::ring_of(row, column) * RingAxis::kEndBin + bin : kNoBin;
    });
  }
};

/// Takes the median power of each ring.
struct MeasureSpectrum {
  const int* bins;
  NoiseModel noise;
  NoiseSpectrum* spectrum;

  TACTUS_PORTABLE Votes<1> operator()(int index) const { return {bins[index]}; }

  TACTUS_PORTABLE void finish(const unsigned* below) const {
    constexpr int kRings = NoiseSpectrum::kRings;
    constexpr unsigned kLeastVotes = 3 * 8;
    if (noise.frame->is_void != 0) return;
    const bool is_given = noise.frame->quantum != noise.frame->measured_quantum;
    if (is_given || RingAxis::total(below) < kLeastVotes) {
      *spectrum = NoiseSpectrum::white();
      return;
    }
    constexpr float kMedianOfSquaredNormal = -1.136F;  // in octaves
    float powers[kRings];
    TACTUS_UNROLL
    for (int ring = 0; ring < kRings; ++ring)
      powers[ring] = 2 * RingAxis::quantile(below + ring * RingAxis::kEndBin, 0.5F) - kMedianOfSquaredNormal;

    // Anatomy and its motion add to the lowest rings. So a Gaussian through rings 2 to 4 limits those.
    constexpr float kSquaredRadii[] = {1.3F, 4.7F, 9.2F, 16.9F, 26.2F};
    constexpr float kOctavesPerSquaredBlur = 0.2225F;
    const float slope = clamped((powers[2] - powers[4]) / (kSquaredRadii[4] - kSquaredRadii[2]), 0.0F, 0.5F);
    const float at_zero = (powers[2] + powers[3] + powers[4]) / 3 +
                          slope * (kSquaredRadii[2] + kSquaredRadii[3] + kSquaredRadii[4]) / 3;
    TACTUS_UNROLL
    for (int ring = 0; ring < 2; ++ring)
      powers[ring] = smaller(powers[ring], at_zero - slope * kSquaredRadii[ring]);
    TACTUS_UNROLL
    for (int ring = 0; ring < kRings; ++ring) spectrum->of_rings[ring] = exp2f(powers[ring]);
    float sum = 0;
    dct::each_place([&](int row, int column)
                        TACTUS_INLINE_LAMBDA { sum += exp2f(powers[NoiseSpectrum::ring_of(row, column)]); });
    spectrum->of_pixels = sum / dct::kArea;
    spectrum->squared_blur_px = slope / kOctavesPerSquaredBlur;
    // Of blurred noise, a block misses the part that its neighbours share.
    spectrum->coarse = exp2f(smaller(at_zero, powers[1] + slope * kSquaredRadii[1] + 0.15F)) /
                       squared(1 - 0.2F * square_root(spectrum->squared_blur_px));
  }
};

}  // namespace tactus
