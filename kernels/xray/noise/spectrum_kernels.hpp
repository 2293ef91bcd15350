// The noise's power spectrum. A scintillator blurs the noise, so coarse noise is stronger than the
// differences between neighbouring pixels suggest.
#pragma once

#include "kernels/image/histogram_bins.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/math/fast_math.hpp"
#include "kernels/xray/frame_state.hpp"
#include "kernels/xray/noise/cosine_transform.hpp"

namespace tactus {

/// Powers are multiples of variance().
struct NoiseSpectrum {
  static constexpr int kRings = 8;

  float of_rings[kRings] = {1, 1, 1, 1,
                            1, 1, 1, 1};  ///< is the power of the cosines in each ring of frequencies
  float of_pixels = 1;                    ///< is the mean over all frequencies
  float coarse = 1;                       ///< is the power at frequency 0
  float squared_blur_px = 0;              ///< belongs to the Gaussian that explains the lower frequencies
  /// These two transmissions are shares of the anatomy's level. The floor's quantum noise stands for the
  /// noise that does not depend on the dose. At the pivot, variance() is that of the NoiseModel.
  float floor = 0.02F;
  float pivot = 0.5F;

  /// Returns the variance for each unit of transmission above −floor.
  TACTUS_PORTABLE float quantum(const NoiseModel& model) const {
    return quotient(model.variance(pivot * model.frame->level),
                    larger((pivot + floor) * model.frame->level, 1e-30F));
  }
  TACTUS_PORTABLE float variance(const NoiseModel& model, float transmission) const {
    return quantum(model) * (larger(transmission, 0.0F) + floor * model.frame->level);
  }

  /// Rings lie at the radii 1 to 8, in cycles per 16 pixels. The last one also takes the corner.
  TACTUS_PORTABLE static constexpr int ring_of(int row, int column) {
    const int square = row * row + column * column;
    return (square > 2) + (square > 6) + (square > 12) + (square > 20) + (square > 30) + (square > 42) +
           (square > 56);
  }
};

/// The histogram has an axis of amplitudes, in octaves, for each ring and then for each zone of brightness.
struct SpectrumBins {
  using Amplitudes = Axis<0, 63, -10, 5>;
  static constexpr int kZones = 8;
  static constexpr int kFirstExposedZone = 4;
  static constexpr float kOctavesOfZone = 1.5F;
  static constexpr float kDarkestZone = -9;  ///< is its middle, in octaves of the anatomy's level

  TACTUS_PORTABLE static constexpr int of_ring(int ring) { return ring * Amplitudes::kEndBin; }
  TACTUS_PORTABLE static constexpr int of_zone(int zone) { return of_ring(NoiseSpectrum::kRings + zone); }
};

/// Finds the bins of the cosines of a few hundred blocks of 8 × 8 pixels. In the change since the last frame,
/// the anatomy has cancelled. Without one, the frame itself has to do.
struct BinCosines : SpectrumBins {
  static constexpr bool kNeedsAllRegisters = true;

  Plane image;
  Plane change;           ///< is in standard deviations, and 0 where it is unknown
  const int* has_change;  ///< may be null
  SampleGrid corners;     ///< of the blocks
  NoiseModel noise;
  const NoiseSpectrum* spectrum;
  int* bins;  ///< [cosine][block]; the mean's place has the block's vote in its zone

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
    // An area that is clipped or painted over has no noise, and the collimator's shadow has no quantum noise.
    const bool has_noise = repeats < 52 && (least > 0 || !uses_change);
    const bool is_exposed = has_noise && level > 0.05F * noise.frame->level;
    const float brightness = octaves(level) - octaves(noise.frame->level);
    const float unit = uses_change ? 0 : octaves(spectrum->variance(noise, level)) / 2;
    float middle_power = 0;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      const int place = row * dct::kSide + column;
      const int ring = NoiseSpectrum::ring_of(row, column);
      if (ring >= 2 && ring <= 4) middle_power += squared(block[place]) * (1.0F / 22);
      const int bin = of_ring(ring) + Amplitudes::bin(octaves(fabsf(block[place])) - unit);
      if (place > 0) bins[place * corners.count() + index] = is_exposed ? bin : kNoBin;
    });
    const auto zone =
        static_cast<int>(clamped((brightness - kDarkestZone) / kOctavesOfZone + 0.5F, 0.0F, kZones - 1.0F));
    bins[index] = has_noise ? of_zone(zone) + Amplitudes::bin(octaves(middle_power) / 2 - unit) : kNoBin;
  }
};

/// Takes the median power of each ring and of each zone.
struct MeasureSpectrum : SpectrumBins {
  const int* bins;
  const int* is_repeat;  ///< may be null; the change of a repeated frame lacks the noise
  NoiseModel noise;
  NoiseSpectrum* spectrum;

  TACTUS_PORTABLE Votes<1> operator()(int index) const { return {bins[index]}; }

  TACTUS_PORTABLE void finish(const unsigned* below) const {
    constexpr unsigned kLeastVotes = 3 * 8;
    if (noise.frame->is_void != 0) return;
    NoiseSpectrum found;
    const bool is_given = noise.frame->quantum != noise.frame->measured_quantum;
    if (!is_given && is_repeat != nullptr && *is_repeat != 0) return;
    if (!is_given && Amplitudes::total(below) >= kLeastVotes) {
      fit_rings(below, found);
      fit_floor(below, *spectrum, found);
    }
    *spectrum = found;
  }

  /// Returns a zone's power in octaves, by the quietest tenth of its blocks.
  TACTUS_PORTABLE static float quiet_power(const unsigned* below, int zone) {
    constexpr float kTenthOfNoise = -0.75F;
    return 2 * Amplitudes::quantile(below + of_zone(zone), 0.1F) - kTenthOfNoise;
  }

  /// Noise is alike in all blocks, and texture is not. Returns by how many octaves that lifts the median
  /// block.
  TACTUS_PORTABLE static float texture(const unsigned* below) {
    float sum = 0;
    float blocks = 1e-6F;
    TACTUS_UNROLL
    for (int zone = kFirstExposedZone; zone < kZones; ++zone) {
      const auto count = static_cast<float>(Amplitudes::total(below + of_zone(zone)));
      sum += count * (2 * Amplitudes::quantile(below + of_zone(zone), 0.5F) - quiet_power(below, zone));
      blocks += count;
    }
    return larger(quotient(sum, blocks) - 0.1F, 0.0F);
  }

  TACTUS_PORTABLE static void fit_rings(const unsigned* below, NoiseSpectrum& found) {
    constexpr int kRings = NoiseSpectrum::kRings;
    constexpr float kMedianOfSquaredNormal = -1.136F;  // in octaves
    const float excess = texture(below);
    float powers[kRings];
    TACTUS_UNROLL
    for (int ring = 0; ring < kRings; ++ring)
      powers[ring] = 2 * Amplitudes::quantile(below + of_ring(ring), 0.5F) - kMedianOfSquaredNormal - excess;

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
    for (int ring = 0; ring < kRings; ++ring) found.of_rings[ring] = exp2f(powers[ring]);
    found.of_pixels = 0;
    dct::each_place([&](int row, int column) TACTUS_INLINE_LAMBDA {
      found.of_pixels += found.of_rings[NoiseSpectrum::ring_of(row, column)] * (1.0F / dct::kArea);
    });
    found.squared_blur_px = slope * (1 / kOctavesPerSquaredBlur);
    // Of blurred noise, a block misses the part that its neighbours share.
    found.coarse = quotient(exp2f(smaller(at_zero, powers[1] + slope * kSquaredRadii[1] + 0.15F)),
                            squared(1 - 0.2F * square_root(found.squared_blur_px)));
  }

  /// Tries floors from 2⁻¹² to 2², and takes the one with which the zones agree best. In doubt it is low,
  /// which leaves more noise in the dark, and loses no detail.
  TACTUS_PORTABLE static void fit_floor(const unsigned* below, const NoiseSpectrum& before,
                                        NoiseSpectrum& found) {
    float levels[kZones];
    float powers[kZones];
    float weights[kZones];
    float total = 1e-6F;
    float exposed = 1e-6F;
    float pivot = 0;
    TACTUS_UNROLL
    for (int zone = 0; zone < kZones; ++zone) {
      const auto blocks = static_cast<float>(Amplitudes::total(below + of_zone(zone)));
      const float brightness = kDarkestZone + zone * kOctavesOfZone;
      levels[zone] = exp2f(brightness);
      powers[zone] = quiet_power(below, zone) + octaves(levels[zone] + before.floor);
      weights[zone] = blocks < 3 ? 0 : smaller(blocks, 30.0F);
      total += weights[zone];
      if (zone < kFirstExposedZone) continue;
      exposed += blocks;
      pivot += blocks * brightness;
    }
    found.pivot = exp2f(quotient(pivot, exposed));
    float least = INFINITY;
    float floor = 0x1p-12F;
    for (int trial = 0; trial <= 14; ++trial, floor *= 2) {
      float sum = 0;
      float squares = 0;
      TACTUS_UNROLL
      for (int zone = 0; zone < kZones; ++zone) {
        const float misfit = powers[zone] - octaves(levels[zone] + floor);
        sum += weights[zone] * misfit;
        squares += weights[zone] * squared(misfit);
      }
      const float cost = squares - quotient(squared(sum), total) + 0.03F * trial;
      found.floor = cost < least ? floor : found.floor;
      least = smaller(least, cost);
    }
  }
};

}  // namespace tactus
