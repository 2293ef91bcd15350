// Whether a surveyed frame holds an X-ray signal. docs/fluoroscopy.md states the rules.
#pragma once

#include "kernels/sums.hpp"
#include "kernels/xray/survey_kernels.hpp"

namespace tactus {

struct VoidRules {
  bool has_flat;
  float read_noise;     ///< is a transmission; 0 if unknown
  float one_count;      ///< is the transmission of one count
  float blank_below;    ///< is a share of the usual peak
  float blank_floor;    ///< is a transmission
  float given_quantum;  ///< 0 measures it
  bool holds;
  bool is_mask;
};

/// Sums up what the samples show, and gives the verdict. A call takes one sample, or the four at the corners
/// of a rectangle, an eighth of the frame a side.
///
/// Their mixed difference, and that of their own mixed differences, weigh the same 16 pixels with other
/// signs. So noise of any distribution makes either as likely to be the greater, and neither sees the offsets
/// of rows and columns. Anatomy adds only to the first.
struct JudgeFrame {
  enum Sum : int {
    kRectangles,   ///< in which either difference is the greater
    kDetail,       ///< rectangles in which the first is the greater, less the others
    kKeptDetail,   ///< kDetail where the frame is as bright as the reference
    kDarkDetail,   ///< kDetail where the frame is dark
    kContrast,     ///< by how much the first exceeds the second, as a share of the level
    kDarker,       ///< samples that are darker than the reference's, less the brighter ones
    kBrighter,     ///< samples that are brighter by more than noise
    kExposed,      ///< samples whose noise is summed
    kNoise,        ///< their noise's variance, as a share of what an exposure at that level has
    kNewNoise,     ///< kNoise for the noise's change since the reference
    kFixedNoise,   ///< samples whose noise has the reference's sign, less the others
    kCountNoise,   ///< their noise's variance, as a multiple of the darks'
    kLit,          ///< noisy samples above the middle level that are as bright as the reference's
    kLitNoise,     ///< the size of their noise in counts, as far as it is new
    kShaded,       ///< noisy samples below that level
    kShadedNoise,  ///< the size of their noise, as in kLitNoise
    kSums
  };

  SurveySamples samples;
  VoidRules rules;
  FrameState* state;

  TACTUS_PORTABLE int count() const {
    return samples.grid.count() + (samples.grid.cells.width + 1) / 2 * ((samples.grid.cells.height + 1) / 2);
  }

  TACTUS_PORTABLE Sums<kSums> operator()(int index) const {
    if (index >= samples.grid.count()) return compare_corners(index - samples.grid.count());
    Sums<kSums> sums{};
    add_sample(samples.current(*state)[index], samples.reference(*state)[index], sums.value);
    return sums;
  }

  TACTUS_PORTABLE void finish(const Sums<kSums>& sums) const {
    FrameState frame = *state;
    const Evidence seen = weigh(sums.value);
    const bool is_uniform = frame.survey.is_uniform;
    const int steady_frames = frame.follows_blank && !seen.fades ? frame.steady_frames + 1 : 0;
    const bool is_blank = !is_uniform && is_in_doubt(seen) && !is_exposed(seen, steady_frames);
    frame.glaring_frames = !is_uniform && glares(seen) ? frame.glaring_frames + 1 : 0;
    // What glares for longer is an exposure like any other.
    frame.has_signal = !is_uniform && !is_blank && (frame.glaring_frames == 0 || frame.glaring_frames > 3);
    frame.is_mask = rules.is_mask;
    frame.is_void = !frame.has_signal || rules.is_mask;
    frame.is_held = !frame.has_signal && !rules.is_mask && rules.holds && frame.usable_frames > 0;
    frame.is_tentative =
        is_blank && !rules.is_mask && frame.usable_frames == 0 && !knows_darks() && !is_within_noise();
    frame.follow_view();
    if (frame.is_tentative) measure_level(seen, frame);
    if (frame.has_signal) learn(seen, frame);
    if (!rules.is_mask) {
      frame.void_frames += frame.is_void;
      frame.held_frames += frame.is_held;
      if (frame.has_signal || is_blank) follow(seen, is_blank ? steady_frames : 0, frame);
    }
    *state = frame;
  }

 private:
  struct Evidence {
    float detail;  ///< is 0 for noise, and at most 1
    float contrast;
    bool has_detail;
    bool keeps_detail;
    bool has_dark_detail;
    bool fades;
    bool brightens;
    float noise;  ///< is a share of an exposure's variance
    float new_noise;
    bool has_fixed_noise;
    bool exceeds_darks;
    bool is_noisier_where_lit;
  };

  /// A hot pixel must not outweigh the others. This much of a normal variance is left under that limit.
  static constexpr float kMostNoise = 4;
  static constexpr float kNoiseLeft = 0.92F;
  static constexpr float kFewestSamples = 30;

  TACTUS_PORTABLE bool knows_darks() const { return rules.read_noise > 0; }

  TACTUS_PORTABLE static float sign(float value) { return value > 0 ? 1 : value < 0 ? -1 : 0; }

  TACTUS_PORTABLE static int cell(int pair, int which, int cells) {
    const int distance = larger(cells / 8, 1);
    return smaller((pair / distance * 2 + which) * distance + pair % distance, cells - 1);
  }

  /// Until it has been measured, a photon is taken to make one count.
  TACTUS_PORTABLE float quantum() const {
    return state->usable_frames > 0 ? state->measured_quantum : rules.one_count;
  }

  TACTUS_PORTABLE Sums<kSums> compare_corners(int rectangle) const {
    const Extent cells = samples.grid.cells;
    const int columns = (cells.width + 1) / 2;
    Sums<kSums> sums{};
    bool is_known = true;
    float coarse = 0;
    float fine = 0;
    float counts = 0;
    float earlier_counts = 0;
    float brightest = 0;
    TACTUS_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      const int index = cell(rectangle / columns, corner / 2, cells.height) * cells.width +
                        cell(rectangle % columns, corner % 2, cells.width);
      const SurveySample now = samples.current(*state)[index];
      const SurveySample before = samples.reference(*state)[index];
      const float weight = corner == 0 || corner == 3 ? 1 : -1;
      is_known &= now.kind != SurveySample::kUnknown;
      coarse += weight * now.counts;
      fine += weight * now.noise_counts / 2;
      counts += now.counts / 4;
      earlier_counts += before.counts / 4;
      brightest = larger(brightest, now.level);
    }
    // Rounding is no detail, and neither is the slight shading that scatter gives a collimator's shadow.
    const float contrast = is_known ? larger(fabsf(coarse), fabsf(fine)) : 0;
    const float vote = contrast > 1e-4F * fabsf(counts) ? sign(fabsf(coarse) - fabsf(fine)) : 0;
    const bool is_dark = brightest < SampleLevels::kDark * state->survey.peak;
    sums.value[kRectangles] = fabsf(vote);
    sums.value[kDetail] = vote;
    sums.value[kKeptDetail] = counts > 0.9F * earlier_counts ? vote : 0;
    sums.value[kDarkDetail] = is_dark && contrast > 0.15F * counts ? vote : 0;
    if (vote != 0 && counts > 0)
      sums.value[kContrast] = clamped((fabsf(coarse) - fabsf(fine)) / counts, -0.5F, 0.5F);
    return sums;
  }

  TACTUS_PORTABLE void add_sample(SurveySample now, SurveySample before, float* sum) const {
    if (now.kind == SurveySample::kUnknown) return;
    sum[kDarker] += sign(before.level - now.level);
    sum[kBrighter] += now.level - before.level > 3 * state->survey.noise ? 1 : 0;
    if (now.kind != SurveySample::kNoisy) return;

    // Offsets have a pattern, and burned-in text has edges, but neither changes.
    const float new_counts =
        smaller(fabsf(now.noise_counts), fabsf(now.noise_counts - before.noise_counts) * 0.7071F);
    const bool is_shaded = now.level < state->survey.middle;
    const bool is_lit = !is_shaded && now.counts > 0.9F * before.counts;
    sum[kLit] += is_lit ? 1 : 0;
    sum[kLitNoise] += is_lit ? new_counts : 0;
    sum[kShaded] += is_shaded ? 1 : 0;
    sum[kShadedNoise] += is_shaded ? new_counts : 0;
    if (now.level <= 0.1F * state->survey.peak) return;

    // Texture dims with the level, and so does the noise that an afterglow repeats.
    const float dimming = now.level / larger(before.level, now.level);
    const float new_variance = squared(now.noise - dimming * before.noise) / (1 + dimming);
    const float inverse_variance = 1 / larger(quantum() * now.level + squared(rules.read_noise), 1e-30F);
    sum[kExposed] += 1;
    sum[kNoise] += smaller(squared(now.noise) * inverse_variance, kMostNoise);
    sum[kNewNoise] += smaller(new_variance * inverse_variance, kMostNoise);
    sum[kFixedNoise] += sign(now.noise) * sign(before.noise);
    if (knows_darks())
      sum[kCountNoise] +=
          smaller(squared(now.noise_counts * rules.one_count / rules.read_noise), 3 * kMostNoise);
  }

  /// Photons add noise where they add counts. An offset does not, whatever its size.
  TACTUS_PORTABLE bool is_noisier_where_lit(const float* sum) const {
    if (!is_clear_of_noise() || smaller(sum[kLit], sum[kShaded]) < kFewestSamples) return false;
    const float shaded_counts = sum[kShadedNoise] / sum[kShaded];
    const float beyond_chance = 1.3F + 5 * sqrtf(1 / sum[kLit] + 1 / sum[kShaded]);
    // What has less noise than rounding makes was painted over.
    return shaded_counts > 0.4F && sum[kLitNoise] / sum[kLit] > beyond_chance * shaded_counts;
  }

  /// A sum of n votes by chance has a standard deviation of √n.
  TACTUS_PORTABLE Evidence weigh(const float* sum) const {
    const float rectangles = larger(sum[kRectangles], 1.0F);
    const float beyond_chance = 4.5F * sqrtf(rectangles);
    const float exposed = larger(sum[kExposed], 1.0F);
    const float expected = exposed * kNoiseLeft * (1 - state->fixed_share);
    return {sum[kDetail] / rectangles,
            sum[kContrast] / rectangles,
            sum[kDetail] > beyond_chance,
            sum[kKeptDetail] > beyond_chance,
            sum[kDarkDetail] > beyond_chance,
            sum[kDarker] > 3 * sqrtf(4 * rectangles),
            sum[kBrighter] > 0.02F * samples.grid.count(),
            sum[kNoise] / expected,
            sum[kNewNoise] / expected,
            sum[kFixedNoise] > 4 * sqrtf(exposed),
            exposed >= kFewestSamples && sum[kCountNoise] > 2.2F * exposed && !is_within_noise(),
            is_noisier_where_lit(sum)};
  }

  TACTUS_PORTABLE bool is_within_noise() const { return state->survey.peak < 2.2F * state->survey.noise; }

  /// Below this, noise that is cut off at zero grows with the level, as that of photons does.
  TACTUS_PORTABLE bool is_clear_of_noise() const { return state->survey.peak > 5.5F * state->survey.noise; }

  /// No frame is void by its level, but one that is far darker than expected has to show that it is exposed.
  /// So has one that has lost its noise or its detail, since an unknown offset may hide the fall.
  TACTUS_PORTABLE bool is_in_doubt(const Evidence& seen) const {
    const float peak = state->survey.peak;
    if (is_within_noise() && !seen.has_detail) return true;
    if (state->usable_frames == 0) return peak < rules.blank_floor;
    const float share = peak / state->usual_peak;
    const bool had_noise = quantum() * state->usual_peak > squared(rules.one_count);
    const bool is_emptied = (had_noise && seen.noise < (seen.has_detail ? 0.2F : 0.4F)) ||
                            (!seen.has_detail && state->detail > 0.4F);
    return share < rules.blank_below || (share < 0.5F && peak < rules.blank_floor) ||
           (share < 0.9F && is_emptied && rules.blank_below > 0);
  }

  TACTUS_PORTABLE bool is_exposed(const Evidence& seen, int steady_frames) const {
    const FrameSurvey& survey = state->survey;
    if (state->usable_frames == 0) {
      if (knows_darks() ? seen.exceeds_darks : seen.has_detail) return true;
    } else if (!state->follows_blank) {
      // An afterglow is darker all over, and has less noise than as many photons would have.
      if (seen.keeps_detail || seen.is_noisier_where_lit || (seen.has_detail && seen.brightens)) return true;
      if (seen.new_noise > 1.45F) return false;
      return knows_darks() ? seen.exceeds_darks && seen.new_noise > 0.1F
                           : seen.has_detail && seen.new_noise > 0.6F && !seen.has_fixed_noise;
    }
    if (!state->follows_blank) return false;

    // Between two dim frames the offset cancels. An afterglow brightens nowhere, and keeps fading; the
    // fainter it is, the longer that takes to show.
    if (seen.has_detail && seen.brightens) return true;
    if (steady_frames == 0) return false;
    if (seen.is_noisier_where_lit || has_photon_noise(seen)) return true;
    const bool is_offset = survey.peak < rules.blank_floor && state->usable_frames > 0 &&
                           seen.new_noise > 0 && seen.new_noise < 0.15F;
    return seen.has_detail && !is_offset && steady_frames * seen.detail > 0.9F;
  }

  /// Without darks, read noise on an offset looks the same. It is taken for that where as many photons would
  /// show the contrast of the last image, and none is seen.
  TACTUS_PORTABLE bool has_photon_noise(const Evidence& seen) const {
    const FrameSurvey& survey = state->survey;
    if (knows_darks()) return seen.new_noise > 0.55F && seen.exceeds_darks;
    const bool has_lost_detail =
        !seen.has_detail && !seen.brightens && state->contrast * survey.peak > survey.noise;
    // The level may be mostly offset. But a frame that lacks radiation must not start a mask.
    const float least_noise = state->usable_frames > 0 ? 0.3F : 0.55F;
    return seen.new_noise > least_noise && is_clear_of_noise() && !has_lost_detail;
  }

  /// Bright and featureless, as when each pixel saturates at a count of its own.
  TACTUS_PORTABLE bool glares(const Evidence& seen) const {
    if (!state->survey.is_even) return false;
    const float typical = state->survey.median;
    const bool is_bright =
        (rules.has_flat && typical > 1.2F) || (state->usable_frames > 0 && typical > 2 * state->usual_peak);
    return state->survey.is_near_full_scale || (is_bright && !seen.has_detail);
  }

  TACTUS_PORTABLE void measure_level(const Evidence& seen, FrameState& frame) const {
    frame.has_flat = rules.has_flat;
    frame.has_dark_detail = seen.has_dark_detail;
    frame.take_level(frame.survey.anatomy);
  }

  TACTUS_PORTABLE void learn(const Evidence& seen, FrameState& frame) const {
    constexpr float kLeastQuantum = 0x1p-52F;
    measure_level(seen, frame);
    // The histogram has taken a frame that is far darker than usual for the collimator's shadow.
    const bool is_measured = frame.survey.quantum > 0 && frame.survey.peak > 0.1F * frame.usual_peak;
    frame.measured_quantum = is_measured
                                 ? frame.survey.quantum
                                 : larger(quantum() * (1 - frame.fixed_share) * seen.noise, kLeastQuantum);
    // A much dimmer frame has less noise to compare with, which would pass for a fixed part.
    const bool is_comparable = frame.usable_frames > 0 && !frame.follows_blank && !rules.is_mask &&
                               frame.survey.peak < 1.5F * frame.usual_peak;
    if (!is_measured) {
      frame.fixed_share = 0;
    } else if (is_comparable && seen.new_noise > 0) {
      frame.fixed_share = clamped(1 - seen.new_noise / seen.noise, 0.0F, 0.9F);
    }
    frame.quantum = rules.given_quantum > 0 ? rules.given_quantum : frame.measured_quantum;
  }

  /// The reference is the last usable frame, or after it the last blank one that was seen to fade.
  TACTUS_PORTABLE static void follow(const Evidence& seen, int steady_frames, FrameState& frame) {
    frame.follows_blank = !frame.has_signal;
    frame.steady_frames = steady_frames;
    if (steady_frames == 0) frame.reference = 1 - frame.reference;
    if (!frame.has_signal) return;
    const float peak = frame.survey.peak;
    frame.usual_peak = frame.usable_frames++ == 0 ? peak : smaller(peak, 2 * frame.usual_peak);
    frame.detail = seen.has_detail ? seen.detail : 0;
    frame.contrast = seen.has_detail ? seen.contrast : 0;
  }
};

}  // namespace tactus
