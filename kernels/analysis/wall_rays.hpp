// An image along rays from the centre of a guessed cavity, and the search for an ellipse among them.
#pragma once

#include "kernels/analysis/wall_geometry.hpp"

namespace tactus::analysis {

/// Places along a ray are in bins. The guess lies at the same bin on every ray, whatever its size and shape.
struct WallRays {
  static constexpr int kRays = 32;
  static constexpr int kBins = 91;  // odd, so that rays start in different banks of a GPU's shared memory
  static constexpr float kGuessBin = 25;

  /// The harmonics by which an ellipse differs from a nearby one: a shift and a stretch.
  struct alignas(16) Harmonics {
    Point once;
    Point twice;
  };

  Harmonics harmonics[kRays];
  float profile[kRays][kBins];
  float step[kRays][kBins];    ///< the contrast between the bins before and after
  float reward[kRays][kBins];  ///< is what a wall gains by passing here
  float inner_bin[kRays];
  float outer_bin[kRays];
  float cavity[kRays];  ///< mean intensities
  float wall[kRays];

  template <class Team>
  TACTUS_PORTABLE void each_bin(const Team& team, const auto& work) {
    team.each(kRays * kBins, [&](int index) { work(index / kBins, index % kBins); });
  }

  template <class Team>
  TACTUS_PORTABLE void sample(const Team& team, const WallImage& image, const WallEllipse& guess) {
    team.each(kRays, [&](int ray) {
      harmonics[ray] = {direction(ray, kRays), direction(2 * ray % kRays, kRays)};
    });
    constexpr float kSpacingRad = 2 * std::numbers::pi_v<float> / kRays;
    const int samples = WallImage::samples_across(guess.radius_px() * kSpacingRad);
    each_bin(team, [&](int ray, int bin) {
      const Point unit = harmonics[ray].once * (bin / kGuessBin);
      profile[ray][bin] = image.across(guess.centre + guess.stretched(unit),
                                       guess.stretched({-unit.y, unit.x}) * kSpacingRad, samples);
    });
  }

  TACTUS_PORTABLE Point offset(const WallEllipse& guess, int ray, float bin) const {
    return guess.stretched(harmonics[ray].once) * (bin / kGuessBin);
  }

  template <class Team>
  TACTUS_PORTABLE WallEllipse ellipse(const Team& team, const WallEllipse& guess, const float* bins) const {
    return ellipse_of(team, guess.centre, kRays, [&](int ray) { return offset(guess, ray, bins[ray]); });
  }

  /// The intensity of the middle one of the rays.
  template <class Team>
  TACTUS_PORTABLE float median(const Team& team, const float (&values)[kRays]) const {
    return values[team.best(kRays, [&](int ray) {
      return -sum_of(kRays, [&](int other) { return fabsf(values[other] - values[ray]); });
    })];
  }
};

/// Finds the ellipse that collects the most reward, as a change to the one in `bins`, and leaves it there.
/// The first round tries all sizes in the range, each with a few shifts. The others try all combinations of a
/// step up, down or none in the five parameters, with ever shorter steps.
struct EllipseClimb {
  float least_growth_bins;
  float most_growth_bins;
  float shift_bins;

  struct Change {
    float growth;
    Point shift;
    Point stretch;

    TACTUS_PORTABLE float at(const WallRays::Harmonics& ray) const {
      return growth + dot(shift, ray.once) + dot(stretch, ray.twice);
    }
  };

  static constexpr int kTrials = 3 * 3 * 3 * 3 * 3;

  /// 0, 1 or −1. Trial 0 changes nothing, and so wins a tie.
  TACTUS_PORTABLE static float sign(int trial) { return (trial + 1) % 3 - 1; }

  TACTUS_PORTABLE Change first(int trial) const {
    constexpr int kShifts = 9;
    constexpr int kSizes = kTrials / kShifts;
    const int size = trial / kShifts;
    return {least_growth_bins + (most_growth_bins - least_growth_bins) * size / (kSizes - 1),
            Point{sign(trial), sign(trial / 3)} * shift_bins,
            {0, 0}};
  }

  TACTUS_PORTABLE static Change next(const Change& from, float step_bins, int trial) {
    return {from.growth + sign(trial) * step_bins,
            from.shift + Point{sign(trial / 3), sign(trial / 9)} * step_bins,
            from.stretch + Point{sign(trial / 27), sign(trial / 81)} * step_bins};
  }

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, const WallRays& rays,
                                  float (&bins)[WallRays::kRays]) const {
    const auto score = [&](const Change& change) {
      constexpr float kStretchCost = 2;  // keeps a wall round where the image leaves it open
      const float reward = sum_of(WallRays::kRays, [&](int ray) {
        return interpolated(rays.reward[ray], bins[ray] + change.at(rays.harmonics[ray]));
      });
      return reward / WallRays::kRays -
             kStretchCost * dot(change.stretch, change.stretch) / squared(bins[0] + change.growth);
    };
    Change best = first(team.best(kTrials, [&](int trial) { return score(first(trial)); }));
    float step_bins = 2;
    for (int round = 0; round < 3; ++round) {
      best = next(best, step_bins,
                  team.best(kTrials, [&](int trial) { return score(next(best, step_bins, trial)); }));
      step_bins /= 2;
    }
    team.each(WallRays::kRays, [&](int ray) {
      bins[ray] = clamped(bins[ray] + best.at(rays.harmonics[ray]), 1.0F, WallRays::kBins - 1.0F);
    });
  }
};

}  // namespace tactus::analysis
