#include "recon/mri/delays/gradient_delay.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

namespace tactus::mri {
namespace {

// More spokes and coils than these would add time but no accuracy.
constexpr std::size_t kMostSpokes = 24;
constexpr int kMostCoils = 8;
constexpr std::size_t kFewestSpokesOfPartition = 10;  // unless it has no more
/// How far from its nominal centre a spoke is interpolated, in samples.
constexpr int kReachSamples = 8;
/// A spoke needs this many sound samples on each side of its centre.
constexpr int kCoreSamples = 4;

using Point = std::complex<double>;     // kx + i ky
using Vector3 = std::array<double, 3>;  // along the delays x, y and xy
using CoilValues = std::array<std::complex<double>, kMostCoils>;

double cross(Point a, Point b) { return a.real() * b.imag() - a.imag() * b.real(); }
double dot(const Vector3& a, const Vector3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
Vector3 cross(const Vector3& a, const Vector3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

/// Σ conj(a) b.
std::complex<double> inner_product(const CoilValues& a, const CoilValues& b) {
  std::complex<double> sum = 0;
  for (int c = 0; c < kMostCoils; ++c) sum += std::conj(a[c]) * b[c];
  return sum;
}

double energy(const CoilValues& values) {
  double sum = 0;
  for (const std::complex<double>& value : values) sum += std::norm(value);
  return sum;
}

/// Returns up to `count` items, evenly spread.
template <class Item>
std::vector<Item> thinned(const std::vector<Item>& items, std::size_t count) {
  count = std::min(count, items.size());
  std::vector<Item> result;
  result.reserve(count);
  for (std::size_t i = 0; i < count; ++i) result.push_back(items[i * items.size() / count]);
  return result;
}

/// A readout whose sample n lies nominally at closest + (n − centre_sample) · step.
struct Spoke {
  int readout;
  double centre_sample;
  Point closest;  ///< To k = 0, which a trajectory with corrections misses.
  Point step;

  int middle_sample() const { return static_cast<int>(std::lround(centre_sample)); }
};

Point position(const Kspace& frame, int readout, int sample) {
  const KPoint k = frame.position(readout, sample);
  return {k.x, k.y};
}

bool has_position(const Kspace& frame, int readout, int sample) {
  return sample >= 0 && sample < frame.samples_per_readout &&
         std::isfinite(std::norm(position(frame, readout, sample)));
}

std::complex<double> value_at(const Kspace& frame, int readout, int coil, int sample) {
  const Complex value = frame.value(readout, coil, sample);
  return {value.re, value.im};
}

bool is_sound(const Kspace& frame, int readout, int sample) {
  if (!has_position(frame, readout, sample)) return false;
  for (int c = 0; c < frame.coils; ++c) {
    if (!std::isfinite(std::norm(value_at(frame, readout, c, sample)))) return false;
  }
  return true;
}

/// The line from sample `first` to `last`, if the samples lie evenly on it and it passes the centre.
std::optional<Spoke> fit_spoke(const Kspace& frame, int readout, int first, int last) {
  constexpr double kMostBendSamples = 0.1;
  constexpr double kMostMissSamples =
      0.9;  // the next line of a Cartesian scan or a blade misses by 1 or more
  const Point start = position(frame, readout, first);
  const Point step = (position(frame, readout, last) - start) / static_cast<double>(last - first);
  if (std::norm(step) == 0) return std::nullopt;

  const Point centre_in_steps = -start / step;
  const double centre_sample = first + centre_in_steps.real();
  if (std::abs(centre_in_steps.imag()) > kMostMissSamples || centre_sample < first || centre_sample > last) {
    return std::nullopt;
  }
  for (int sample = first; sample <= last; ++sample) {
    const Point bend = position(frame, readout, sample) - start - static_cast<double>(sample - first) * step;
    if (has_position(frame, readout, sample) && std::norm(bend) > std::norm(kMostBendSamples * step)) {
      return std::nullopt;
    }
  }
  return Spoke{readout, centre_sample, start + centre_in_steps.real() * step, step};
}

bool has_sound_core(const Kspace& frame, const Spoke& spoke) {
  for (int offset = -kCoreSamples; offset <= kCoreSamples; ++offset) {
    if (!is_sound(frame, spoke.readout, spoke.middle_sample() + offset)) return false;
  }
  return true;
}

/// Spokes with a sound core, spread over all directions; none if any readout is no spoke.
std::vector<Spoke> select_spokes(const Kspace& frame, std::size_t most) {
  std::vector<Spoke> spokes;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    int first = 0;
    int last = frame.samples_per_readout - 1;
    while (first < last && !has_position(frame, readout, first)) ++first;
    while (first < last && !has_position(frame, readout, last)) --last;
    if (first == last) continue;
    const std::optional<Spoke> spoke = fit_spoke(frame, readout, first, last);
    if (!spoke) return {};
    if (has_sound_core(frame, *spoke)) spokes.push_back(*spoke);
  }
  std::ranges::stable_sort(spokes, {}, [](const Spoke& spoke) { return std::arg(spoke.step); });
  return thinned(spokes, most);
}

/// Returns one coil's energy in the samples at this offset from the spokes' centres.
double ring_energy(const Kspace& frame, std::span<const Spoke> spokes, int coil, int offset) {
  double sum = 0;
  for (const Spoke& spoke : spokes) {
    sum += std::norm(value_at(frame, spoke.readout, coil, spoke.middle_sample() + offset));
  }
  return sum;
}

std::vector<int> strongest_coils(const Kspace& frame, std::span<const Spoke> spokes) {
  std::vector<double> energies(frame.coils);
  for (int c = 0; c < frame.coils; ++c) {
    for (int offset = -kCoreSamples; offset <= kCoreSamples; ++offset) {
      energies[c] += ring_energy(frame, spokes, c, offset);
    }
  }
  std::vector<int> coils(frame.coils);
  std::iota(coils.begin(), coils.end(), 0);
  std::ranges::stable_sort(coils, std::greater{}, [&](int c) { return energies[c]; });
  coils.resize(std::min(frame.coils, kMostCoils));
  return coils;
}

/// A spoke's signal between its samples: sinc-interpolated onto a fine grid once, and cubically from there.
class SpokeSignal {
 public:
  static constexpr int kNodesPerSample = 4;
  /// Long, since without readout oversampling the body fills nearly the whole band.
  static constexpr int kKernelRadiusSamples = 20;
  using Kernel = std::array<double, kKernelRadiusSamples * kNodesPerSample>;

  /// The kernel is half of a sinc under a Hann window, at the nodes of the fine grid.
  static Kernel make_kernel() {
    Kernel kernel{1};
    for (int node = 1; node < std::ssize(kernel); ++node) {
      const double angle = std::numbers::pi * node / kNodesPerSample;
      kernel[node] = std::sin(angle) / angle * (1 + std::cos(angle / kKernelRadiusSamples)) / 2;
    }
    return kernel;
  }

  SpokeSignal(const Kspace& frame, const Spoke& spoke, std::span<const int> coils, const Kernel& kernel)
      : centre_node_(kMiddleNode + (spoke.centre_sample - spoke.middle_sample()) * kNodesPerSample) {
    constexpr int kRadiusSamples = kReachSamples + kKernelRadiusSamples;
    for (int offset = -kRadiusSamples; offset <= kRadiusSamples; ++offset) {
      const int sample = spoke.middle_sample() + offset;
      if (!is_sound(frame, spoke.readout, sample)) continue;
      CoilValues values{};
      for (int c = 0; c < std::ssize(coils); ++c) {
        values[c] = value_at(frame, spoke.readout, coils[c], sample);
      }
      for (int node = 0; node < std::ssize(nodes_); ++node) {
        const int distance = std::abs(node - kMiddleNode - offset * kNodesPerSample);
        if (distance < std::ssize(kernel)) add_scaled(values, kernel[distance], nodes_[node]);
      }
    }
  }

  /// Constant beyond the reach.
  CoilValues at(double samples_from_centre) const {
    const double place =
        std::clamp(centre_node_ + samples_from_centre * kNodesPerSample, 1.0, 2.0 * kMiddleNode - 2);
    const int node = static_cast<int>(place);
    const double t = place - node;
    const std::array lagrange = {-t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2,
                                 -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6};
    CoilValues values{};
    for (int tap = 0; tap < 4; ++tap) add_scaled(nodes_[node - 1 + tap], lagrange[tap], values);
    return values;
  }

 private:
  static constexpr int kMiddleNode = kReachSamples * kNodesPerSample;

  static void add_scaled(const CoilValues& values, double factor, CoilValues& sum) {
    for (int c = 0; c < kMostCoils; ++c) sum[c] += factor * values[c];
  }

  double centre_node_;
  std::array<CoilValues, 2 * kMiddleNode + 1> nodes_{};
};

/// Where on one spoke another crosses it, in samples from its centre: an affine function of the delays.
class CrossingPlace {
 public:
  /// Solves closest + (t + delays) · step = the same of the other spoke, for t.
  CrossingPlace(const Spoke& spoke, const Spoke& other) {
    const auto along = [&](Point gap) { return cross(gap, other.step) / cross(spoke.step, other.step); };
    const Point turn = other.step - spoke.step;
    nominal_ = along(other.closest - spoke.closest);
    per_delay_ = {along({turn.real(), 0}), along({0, turn.imag()}), along({turn.imag(), turn.real()})};
  }

  double samples_from_centre(const Vector3& delay) const { return nominal_ + dot(per_delay_, delay); }

 private:
  double nominal_;
  Vector3 per_delay_{};
};

struct Crossing {
  std::array<const SpokeSignal*, 2> signals;
  std::array<CrossingPlace, 2> places;
  /// Eddy currents give each spoke of a real scan a phase of its own, which would pass for a delay. But
  /// without its phase a single coil tells too little.
  bool ignores_common_phase;

  /// The two spokes' difference, with an energy from 0 (they agree) to 1. Being relative, it does not favour
  /// delays that move the crossing out to where both are weak.
  CoilValues mismatch(const Vector3& delay) const {
    const CoilValues a = signals[0]->at(places[0].samples_from_centre(delay));
    const CoilValues b = signals[1]->at(places[1].samples_from_centre(delay));
    const std::complex<double> overlap = inner_product(b, a);
    const double overlap_size = std::sqrt(std::norm(overlap));
    if (overlap_size == 0) return {1};
    const std::complex<double> turn = ignores_common_phase ? overlap / overlap_size : 1;
    const double scale = 1 / std::sqrt(energy(a) + energy(b));
    CoilValues difference;
    for (int c = 0; c < kMostCoils; ++c) difference[c] = scale * (a[c] - turn * b[c]);
    return difference;
  }
};

/// Pairs that meet at 45° or more: the crossing of flatter ones runs away with the smallest change.
std::vector<Crossing> steep_crossings(std::span<const Spoke> spokes, std::span<const SpokeSignal> signals,
                                      bool ignores_common_phase) {
  constexpr double kLeastSine = 0.7;
  std::vector<Crossing> crossings;
  for (std::size_t i = 0; i < spokes.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const Spoke& a = spokes[i];
      const Spoke& b = spokes[j];
      if (std::abs(cross(a.step, b.step)) < kLeastSine * std::abs(a.step * b.step)) continue;
      crossings.push_back(
          {{&signals[i], &signals[j]}, {CrossingPlace(a, b), CrossingPlace(b, a)}, ignores_common_phase});
    }
  }
  return crossings;
}

struct Fit {
  Vector3 delay;
  double mismatch;  ///< The crossings' mean energy.
  double variance_per_mismatch =
      0;  ///< Of the least certain delay, if the crossings' errors were independent.
};

Fit evaluate(std::span<const Crossing> crossings, const Vector3& delay) {
  double sum = 0;
  for (const Crossing& crossing : crossings) sum += energy(crossing.mismatch(delay));
  return {delay, sum / static_cast<double>(crossings.size())};
}

/// The best few points of a grid over all plausible delays, judged by a few of the crossings.
std::vector<Fit> coarse_search(const std::vector<Crossing>& crossings) {
  constexpr double kStepSamples = 0.5;
  constexpr int kDiagonalSteps = 6;
  constexpr int kCrossSteps = 2;
  constexpr int kJudges = 13;
  constexpr int kCandidates = 3;
  const std::vector<Crossing> judges = thinned(crossings, kJudges);
  std::vector<Fit> fits;
  for (int x = -kDiagonalSteps; x <= kDiagonalSteps; ++x) {
    for (int y = -kDiagonalSteps; y <= kDiagonalSteps; ++y) {
      for (int xy = -kCrossSteps; xy <= kCrossSteps; ++xy) {
        fits.push_back(evaluate(judges, {x * kStepSamples, y * kStepSamples, xy * kStepSamples}));
      }
    }
  }
  std::ranges::partial_sort(fits, fits.begin() + kCandidates, {}, &Fit::mismatch);
  fits.resize(kCandidates);
  return fits;
}

struct NewtonStep {
  Vector3 change;
  double variance_per_mismatch;
};

/// Returns nothing if the crossings leave some combination of the delays open.
std::optional<NewtonStep> gauss_newton_step(std::span<const Crossing> crossings, const Vector3& delay) {
  constexpr double kProbeSamples = 1e-5;
  std::array<Vector3, 3> normal{};
  Vector3 descent{};
  for (const Crossing& crossing : crossings) {
    const CoilValues mismatch = crossing.mismatch(delay);
    std::array<CoilValues, 3> slopes;
    for (int i = 0; i < 3; ++i) {
      Vector3 probe = delay;
      probe[i] += kProbeSamples;
      slopes[i] = crossing.mismatch(probe);
      for (int c = 0; c < kMostCoils; ++c) slopes[i][c] = (slopes[i][c] - mismatch[c]) / kProbeSamples;
    }
    for (int i = 0; i < 3; ++i) {
      descent[i] -= inner_product(slopes[i], mismatch).real();
      for (int j = 0; j < 3; ++j) normal[i][j] += inner_product(slopes[i], slopes[j]).real();
    }
  }

  constexpr double kLeastRelativeDeterminant = 1e-8;
  const std::array adjugate = {cross(normal[1], normal[2]), cross(normal[2], normal[0]),
                               cross(normal[0], normal[1])};
  const double determinant = dot(normal[0], adjugate[0]);
  const double trace = normal[0][0] + normal[1][1] + normal[2][2];
  if (determinant <= kLeastRelativeDeterminant * trace * trace * trace) return std::nullopt;
  NewtonStep step{{}, std::max({adjugate[0][0], adjugate[1][1], adjugate[2][2]}) / determinant};
  for (int i = 0; i < 3; ++i) step.change[i] = dot(adjugate[i], descent) / determinant;
  return step;
}

std::optional<Fit> refine(std::span<const Crossing> crossings, const Vector3& start) {
  constexpr int kMostSteps = 12;
  constexpr double kToleranceSamples = 1e-3;
  Fit best = evaluate(crossings, start);
  for (int iteration = 0; iteration < kMostSteps; ++iteration) {
    const std::optional<NewtonStep> step = gauss_newton_step(crossings, best.delay);
    if (!step) return std::nullopt;
    best.variance_per_mismatch = step->variance_per_mismatch;
    // Halve the step until it helps; when it has become negligible, this is the minimum.
    const double length_samples = std::sqrt(dot(step->change, step->change));
    double share = std::min(1.0, 1 / length_samples);
    while (true) {
      if (share * length_samples < kToleranceSamples) return best;
      Vector3 delay = best.delay;
      for (int i = 0; i < 3; ++i) delay[i] += share * step->change[i];
      const Fit trial = evaluate(crossings, delay);
      if (trial.mismatch < best.mismatch) {
        best = {trial.delay, trial.mismatch, best.variance_per_mismatch};
        break;
      }
      share /= 2;
    }
  }
  return best;
}

std::optional<Fit> best_fit(const std::vector<Crossing>& crossings,
                            const std::optional<GradientDelay>& expected) {
  // Real hearts leave a mismatch of up to this. With ten times as much, the spokes never met.
  constexpr double kUsualMismatch = 0.02;
  if (expected) {
    const std::optional<Fit> fit = refine(crossings, {expected->x, expected->y, expected->xy});
    if (fit && fit->mismatch < kUsualMismatch) return fit;
  }
  std::optional<Fit> best;
  for (const Fit& candidate : coarse_search(crossings)) {
    const std::optional<Fit> fit = refine(crossings, candidate.delay);
    if (fit && fit->mismatch < (best ? best->mismatch : 10 * kUsualMismatch)) best = fit;
  }
  return best;
}

/// Whether the spokes are clearly stronger in their cores than at their ends, which noise is not.
bool has_echo(const Kspace& frame, std::span<const Spoke> spokes, int coil) {
  constexpr double kLeastPeakRatio = 4;
  double peak_energy = 0;
  for (int offset = -kCoreSamples; offset <= kCoreSamples; ++offset) {
    peak_energy = std::max(peak_energy, ring_energy(frame, spokes, coil, offset));
  }
  double total_energy = 0;
  int sound_samples = 0;
  for (const Spoke& spoke : spokes) {
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      if (!is_sound(frame, spoke.readout, sample)) continue;
      total_energy += std::norm(value_at(frame, spoke.readout, coil, sample));
      ++sound_samples;
    }
  }
  return peak_energy * sound_samples > kLeastPeakRatio * total_energy * static_cast<double>(spokes.size());
}

}  // namespace

std::optional<DelayEstimate> estimate_gradient_delay(const Kspace& frame,
                                                     const std::optional<GradientDelay>& expected) {
  return estimate_gradient_delay(std::array{&frame}, expected);
}

std::optional<DelayEstimate> estimate_gradient_delay(std::span<const Kspace* const> partitions,
                                                     const std::optional<GradientDelay>& expected) {
  const SpokeSignal::Kernel kernel = SpokeSignal::make_kernel();
  std::vector<std::vector<SpokeSignal>> signals_of_partitions(partitions.size());
  std::vector<Crossing> crossings;
  std::size_t spoke_signals = 0;
  for (std::size_t index = 0; index < partitions.size(); ++index) {
    const Kspace& frame = *partitions[index];
    const std::vector<Spoke> spokes =
        select_spokes(frame, std::max(kMostSpokes / partitions.size(), kFewestSpokesOfPartition));
    const std::vector<int> coils = strongest_coils(frame, spokes);
    if (coils.empty() || !has_echo(frame, spokes, coils.front())) continue;
    std::vector<SpokeSignal>& signals = signals_of_partitions[index];
    signals.reserve(spokes.size());
    for (const Spoke& spoke : spokes) signals.emplace_back(frame, spoke, coils, kernel);
    std::ranges::copy(steep_crossings(spokes, signals, coils.size() > 1), std::back_inserter(crossings));
    spoke_signals += spokes.size() * coils.size();
  }
  if (crossings.size() < 3) return std::nullopt;

  const std::optional<Fit> best = best_fit(crossings, expected);
  if (!best) return std::nullopt;
  const auto [x, y, xy] = best->delay;
  // Each spoke meets many others, so only the spokes' errors are independent.
  const double variance = best->mismatch * best->variance_per_mismatch *
                          static_cast<double>(crossings.size()) / static_cast<double>(spoke_signals);
  return DelayEstimate{{static_cast<float>(x), static_cast<float>(y), static_cast<float>(xy)},
                       static_cast<float>(std::sqrt(variance))};
}

}  // namespace tactus::mri
