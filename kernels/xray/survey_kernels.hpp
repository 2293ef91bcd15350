// What a few thousand samples tell of a frame: its brightness and its noise.
#pragma once

#include "kernels/image/histogram_bins.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/xray/detector_kernels.hpp"

namespace tactus {

/// The transmissions of samples, in octaves.
struct SampleLevels : Axis<0, 384, -24, 40> {
  /// Below this share of the peak lies the collimator's shadow, or thick anatomy beside the open beam.
  static constexpr float kDark = 0.06F;

  /// The peak is the level of the brightest few samples, so that the smallest field counts.
  TACTUS_PORTABLE static float peak(const unsigned* below) { return exp2f(quantile(below, 0.999F)); }

  /// Whether most of what is not dark is about as bright as the peak, as the open beam is.
  TACTUS_PORTABLE static bool has_plateau(const unsigned* below, float peak) {
    return 2 * (1 - share_below(below, octaves(0.8F * peak))) > 1 - share_below(below, octaves(kDark * peak));
  }

  TACTUS_PORTABLE static AnatomyLevels find_anatomy(const unsigned* below, float peak, bool has_flat) {
    const auto bright_part = [&](float start, float end) {
      return end - start > 0.001F ? exp2f(quantile(below, start + 0.9F * (end - start))) : peak;
    };
    const float end = has_flat ? share_below(below, octaves(0.8F)) : 1;
    return {has_plateau(below, peak),
            bright_part(share_below(below, octaves(peak * (end < 0.99F ? 0.005F : kDark))), end),
            bright_part(0, share_below(below, octaves(kDark * peak)))};
  }
};

/// The corners of a square of 3 × 3 pixels, since direct neighbours share some of their noise.
struct SurveySample {
  enum Kind : int {
    kUnknown,
    kEven,
    kNoisy
  };  ///< a defect makes it unknown; even is clipped or painted over

  Kind kind;
  float level;  ///< is the pixels' mean transmission
  float noise;  ///< is their mixed difference, which varies as much as a pixel's noise
  /// These two are in counts above the offset, in which a blank frame does not show the flat's shape.
  float counts;
  float noise_counts;
};

/// The samples of the current frame, and of an earlier one to compare them with.
struct SurveySamples {
  SampleGrid grid;
  SurveySample* of_two_frames;

  TACTUS_PORTABLE SurveySample* current(const FrameState& frame) const {
    return of_two_frames + (1 - frame.reference) * grid.count();
  }
  TACTUS_PORTABLE const SurveySample* reference(const FrameState& frame) const {
    return of_two_frames + frame.reference * grid.count();
  }
};

/// The axes of SurveyFrame's histogram, after SampleLevels.
struct SurveyBins {
  using Quanta = Axis<SampleLevels::kEndBin, 320, -52, 28>;  // in octaves
  using Noises = Axis<Quanta::kEndBin, 256, -30, 34>;        // likewise
  /// How a sample's counts compare with the full scale and with the good pixel's.
  enum Likeness : int { kClipped = Noises::kEndBin, kSame, kSimilar, kBlack, kOther, kEnd };
};

template <class Count>
struct SurveyFrame : SurveyBins {
  RawFrame<Count> raw;
  SurveySamples samples;
  int good_pixel;    ///< any that is no defect
  float full_scale;  ///< in counts; infinite if unknown
  bool has_flat;

  TACTUS_PORTABLE int corner_of(int sample, int corner) const {
    return raw.nearest(samples.grid.x_of(sample) + corner % 2 * 2 - 1,
                       samples.grid.y_of(sample) + corner / 2 * 2 - 1);
  }

  TACTUS_PORTABLE Votes<4> operator()(int index) const {
    const float reference = as_float(raw.counts[good_pixel]);
    float values[4];
    float counts[4];
    bool is_good = true;
    float least_count = INFINITY;
    float most_count = -INFINITY;
    TACTUS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const int pixel = corner_of(index, corner);
      values[corner] = raw.transmission(pixel);
      counts[corner] = as_float(raw.counts[pixel]) - raw.frame->drift - raw.offsets[pixel];
      is_good &= raw.is_good(pixel);
      least_count = smaller(least_count, as_float(raw.counts[pixel]));
      most_count = larger(most_count, as_float(raw.counts[pixel]));
    }
    const bool is_clipped = least_count >= 0.995F * full_scale;
    const auto kind = is_clipped || least_count == most_count ? SurveySample::kEven : SurveySample::kNoisy;
    const SurveySample sample{is_good ? kind : SurveySample::kUnknown, mean(values), mixed_difference(values),
                              mean(counts), mixed_difference(counts)};
    samples.current(*raw.frame)[index] = sample;
    if (!is_good) return {kNoBin, kNoBin, kNoBin, kNoBin};
    if (is_clipped) return {kNoBin, kNoBin, kNoBin, kClipped};

    // Neither the collimator's shadow nor an area that was painted over has quantum noise.
    const bool is_exposed = sample.level > 0.05F * raw.frame->usual_peak && kind == SurveySample::kNoisy;
    const float unlikeness = larger(most_count - reference, reference - least_count);
    const bool is_black = kind == SurveySample::kEven && most_count < 0.1F * full_scale;
    const Likeness likeness = most_count >= 0.995F * full_scale ? kClipped
                              : unlikeness == 0                 ? kSame
                              : unlikeness < 0.12F * reference  ? kSimilar
                              : is_black                        ? kBlack
                                                                : kOther;
    const float level = octaves(sample.level);
    const float noise = octaves(fabsf(sample.noise));
    return {SampleLevels::bin(level), is_exposed ? Quanta::bin(2 * noise - level) : kNoBin,
            Noises::bin(noise), likeness};
  }

  TACTUS_PORTABLE void finish(const unsigned* below) const {
    constexpr float kMedianOfSquaredNormal = 0.455F;
    const float total = below[kEnd] - below[kClipped];
    const float clipped = below[kSame] - below[kClipped];
    const float unlike = below[kEnd] - below[kOther] + below[kBlack] - below[kSimilar];
    // A round field saturates within a black surround.
    const bool is_saturated =
        clipped >= 0.98F * total || (clipped > 0.25F * total && unlike < 0.02F * clipped);
    const bool is_uniform = is_saturated || below[kSimilar] - below[kClipped] == total;
    FrameSurvey survey{};
    survey.is_uniform = is_uniform;
    if (!is_uniform) {
      survey.peak = SampleLevels::peak(below);
      survey.middle = (exp2f(SampleLevels::quantile(below, 0.01F)) + survey.peak) / 2;
      survey.median = exp2f(SampleLevels::quantile(below, 0.5F));
      survey.noise = exp2f(Noises::quantile(below, 0.9F)) / 1.645F;
      if (Quanta::total(below) > 0)
        survey.quantum = exp2f(Quanta::quantile(below, 0.5F)) / kMedianOfSquaredNormal;
      survey.anatomy = SampleLevels::find_anatomy(below, survey.peak, has_flat);
      survey.is_even = below[kBlack] - below[kClipped] >= 0.95F * total;
      survey.is_near_full_scale = as_float(raw.counts[good_pixel]) > 0.85F * full_scale;
    }
    raw.frame->survey = survey;
  }

  TACTUS_PORTABLE static float mean(const float (&corners)[4]) {
    return (corners[0] + corners[1] + corners[2] + corners[3]) / 4;
  }
  TACTUS_PORTABLE static float mixed_difference(const float (&corners)[4]) {
    return (corners[0] - corners[1] - corners[2] + corners[3]) / 2;
  }
};

/// Measures the level anew, in what a crop has left.
struct MeasureLevel {
  Plane image;
  SampleGrid grid;
  FrameState* frame;

  TACTUS_PORTABLE Votes<1> operator()(int sample) const {
    return {SampleLevels::bin(octaves(image(grid.x_of(sample), grid.y_of(sample))))};
  }
  TACTUS_PORTABLE void finish(const unsigned* below) const {
    if (frame->has_signal || frame->is_tentative)
      frame->take_level(SampleLevels::find_anatomy(below, SampleLevels::peak(below), frame->has_flat));
  }
};

}  // namespace tactus
