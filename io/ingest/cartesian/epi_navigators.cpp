#include "io/ingest/cartesian/epi_navigators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/cartesian/windowed_sinc.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

using Navigator = EpiNavigators::Navigator;

constexpr int kLongestDelay = 8;  // The two directions lie at most so many samples apart.
constexpr int kLongestLag = kLongestDelay + 1 + WindowedSinc::kTaps / 2;
constexpr int kEchoSamples = 128;  // So many samples about the centre hold nearly all of the signal.
constexpr int kNavigatorSamples = kEchoSamples + 2 * kLongestLag;

/// The correlation of one navigator with another, over all coils. Its peak is the least-squares fit of a
/// delay and a phase. That equals a linear phase fitted to their projections, and needs no unwrapping.
class Correlation {
 public:
  void add(const Navigator& first, const Navigator& second, double weight) {
    if (first.values.size() != second.values.size()) return;
    fraction_ = first.centre_fraction - second.centre_fraction;
    for (std::size_t start = kLongestLag; start < first.values.size(); start += kNavigatorSamples) {
      const Complex* one = &first.values[start];
      const Complex* other = &second.values[start];
      first_power_ += weight * product(one, one).real();
      second_power_ += weight * product(other, other).real();
      for (int lag = -kLongestLag; lag <= kLongestLag; ++lag)
        sums_[lag + kLongestLag] += weight * product(one + lag, other);
    }
  }

  /// Returns the error of the first navigator against the second, or nothing if they have too little in
  /// common, as noise has.
  std::optional<LineError> fit() const {
    constexpr double kLeastCoherence = 0.3;
    constexpr int kSteps = 4;
    double best = 0;
    const auto try_lag = [&](double lag) {
      if (std::abs(lag) <= kLongestDelay && std::norm(at(lag)) > std::norm(at(best))) best = lag;
    };
    for (int step = -kSteps * kLongestDelay; step <= kSteps * kLongestDelay; ++step)
      try_lag(1.0 * step / kSteps);
    for (int halving = 1; halving <= 8; ++halving) {
      const double middle = best;
      for (const int sign : {-1, 1}) try_lag(middle + std::ldexp(1.0 * sign / kSteps, -halving));
    }
    if (!(std::abs(at(best)) > kLeastCoherence * std::sqrt(first_power_ * second_power_)))
      return std::nullopt;
    return LineError{best - fraction_, std::arg(at(best))};
  }

 private:
  static std::complex<double> product(const Complex* first, const Complex* second) {
    double re = 0;
    double im = 0;
#pragma omp simd reduction(+ : re, im)
    for (int i = 0; i < kEchoSamples; ++i) {
      re += double{first[i].re} * second[i].re + double{first[i].im} * second[i].im;
      im += double{first[i].im} * second[i].re - double{first[i].re} * second[i].im;
    }
    return {re, im};
  }

  std::complex<double> at(double lag) const {
    const WindowedSinc sinc(lag + kLongestLag);
    std::complex<double> sum;
    for (int tap = 0; tap < WindowedSinc::kTaps; ++tap)
      sum += double{sinc.weights[tap]} * sums_[sinc.first + tap];
    return sum;
  }

  std::array<std::complex<double>, 2 * kLongestLag + 1> sums_{};
  double first_power_ = 0;
  double second_power_ = 0;
  double fraction_ = 0;
};

/// Off resonance, the phase grows from each navigator to the next. It cancels between the pairs that begin
/// forward and those that begin reversed, so the two kinds count alike.
std::optional<LineError> forward_against_reversed(const std::vector<const Navigator*>& train) {
  std::array<int, 2> pairs{};
  for (std::size_t i = 1; i < train.size(); ++i) {
    if (train[i - 1]->is_reversed != train[i]->is_reversed) ++pairs[train[i]->is_reversed ? 1 : 0];
  }
  Correlation correlation;
  for (std::size_t i = 1; i < train.size(); ++i) {
    if (train[i - 1]->is_reversed == train[i]->is_reversed) continue;
    if (train[i]->is_reversed) {
      correlation.add(*train[i - 1], *train[i], 1.0 / pairs[1]);
    } else {
      correlation.add(*train[i], *train[i - 1], 1.0 / pairs[0]);
    }
  }
  return correlation.fit();
}

Navigator sum_of_forward(const std::vector<const Navigator*>& train) {
  Navigator sum;
  for (const Navigator* one : train) {
    if (one->is_reversed) continue;
    if (sum.values.size() != one->values.size()) {
      sum = *one;
    } else {
      for (std::size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += one->values[i];
    }
  }
  return sum;
}

}  // namespace

void EpiNavigators::add(const mrd::AcquisitionHeader& header, const CoilSamples& values,
                        double centre_sample) {
  const int centre = static_cast<int>(std::lround(std::clamp<double>(centre_sample, 0, values.samples)));
  Navigator navigator{std::vector<Complex>(values.coils * kNavigatorSamples),
                      std::clamp(centre_sample - centre, -0.5, 0.5), header.idx.segment,
                      header.has_any(mrd::kReverse)};
  const int start = centre - kNavigatorSamples / 2;
  for (int coil = 0; coil < values.coils; ++coil) {
    for (int i = std::max(0, -start); i < std::min(kNavigatorSamples, values.samples - start); ++i) {
      const Complex value = values.coil(coil)[start + i];
      if (std::isfinite(value.re + value.im)) navigator.values[coil * kNavigatorSamples + i] = value;
    }
  }

  std::vector<Navigator>& fresh = slices_[header.idx.slice].fresh;
  // Turbo spin echo has long trains of one direction, which tell nothing here.
  const auto is_alike = [&](const Navigator& other) { return other.is_reversed == navigator.is_reversed; };
  if (fresh.size() >= 2 && std::all_of(fresh.end() - 2, fresh.end(), is_alike)) {
    notes_.count("phase correction readouts skipped");
    fresh.pop_back();
  }
  largest_bytes_ = std::max(largest_bytes_, navigator.values.size() * sizeof(Complex));
  fresh.push_back(std::move(navigator));
  std::size_t held = 0;
  for (const auto& [number, slice] : slices_) held += slice.fresh.size() + slice.shots.size() + 1;
  if (slices_.size() > kMaxSeries || held * largest_bytes_ > kMaxKspaceBytes / 4) {
    fail(
        "the scan has too many phase correction readouts to keep; check their flags, or set "
        "epi_correction=off");
  }
}

/// A segment is a shot if it has navigators of both directions. Siemens tells the directions by the segment
/// counter instead, and then all fresh navigators are one shot.
void EpiNavigators::measure_shots(Slice& slice) {
  const std::vector<Navigator> fresh = std::exchange(slice.fresh, {});
  std::vector<const Navigator*> all;
  std::map<int, std::vector<const Navigator*>> segments;
  for (const Navigator& navigator : fresh) {
    all.push_back(&navigator);
    segments[navigator.segment].push_back(&navigator);
  }
  bool has_shot = false;
  for (const auto& [segment, train] : segments) {
    const std::optional<LineError> difference = forward_against_reversed(train);
    if (!difference) continue;
    slice.shots[segment] = {sum_of_forward(train), *difference, ++shots_};
    slice.latest_segment = segment;
    has_shot = true;
  }
  if (has_shot) return;
  if (const std::optional<LineError> difference = forward_against_reversed(all)) {
    slice.shots = {{0, {sum_of_forward(all), *difference, ++shots_}}};
    slice.latest_segment = 0;
    return;
  }
  for (std::size_t i = 0; i < fresh.size(); ++i) notes_.count("phase correction readouts skipped");
}

/// A frame's first shot shares its error between the two directions. Later shots are aligned with it, but
/// never with another frame's, since the change of phase between frames may be what the scan measures.
void EpiNavigators::begin_shot(Slice& slice, const Shot& shot, const mrd::AcquisitionHeader& header) const {
  slice.current_serial = shot.serial;
  // Half of a phase that has wrapped would change the image's sign.
  slice.difference_rad +=
      std::remainder(shot.difference.phase_rad - slice.difference_rad, 2 * std::numbers::pi);
  const mrd::EncodingCounters& counters = header.idx;
  const std::tuple<int, int, int, int> frame{counters.repetition, counters.phase, counters.set,
                                             counters.contrast};
  // A shot that begins with the same line again is either an average or the next frame.
  if (const auto& first = slice.first_shot;
      first && first->frame == frame && first->is_calibration == header.is_only_calibration() &&
      (first->line != counters.kspace_encode_step_1 || first->average != counters.average ||
       counters.average < last_average_)) {
    Correlation correlation;
    correlation.add(shot.forward, first->forward, 1);
    if (const std::optional<LineError> change = correlation.fit()) {
      slice.forward_error = {first->error.delay_samples + change->delay_samples,
                             first->error.phase_rad + change->phase_rad};
      return;
    }
  }
  slice.forward_error = {shot.difference.delay_samples / 2, slice.difference_rad / 2};
  slice.first_shot = {shot.forward,     slice.forward_error,         frame, counters.kspace_encode_step_1,
                      counters.average, header.is_only_calibration()};
}

std::optional<LineError> EpiNavigators::error_of(const mrd::AcquisitionHeader& header) {
  const auto found = slices_.find(header.idx.slice);
  if (found == slices_.end()) return std::nullopt;
  Slice& slice = found->second;
  if (!slice.fresh.empty()) measure_shots(slice);
  if (slice.shots.empty()) return std::nullopt;
  const int segment = header.idx.segment;
  const Shot& shot = slice.shots.at(slice.shots.contains(segment) ? segment : slice.latest_segment);
  // Navigators that come before a reference scan may serve the image's first shot too.
  const bool follows_reference = slice.first_shot && slice.first_shot->is_calibration &&
                                 !header.has_any(mrd::kCalibration | mrd::kCalibrationAndImaging);
  if (shot.serial != slice.current_serial || follows_reference) begin_shot(slice, shot, header);
  if (!header.has_any(mrd::kReverse)) return slice.forward_error;
  return LineError{slice.forward_error.delay_samples - shot.difference.delay_samples,
                   slice.forward_error.phase_rad - shot.difference.phase_rad};
}

std::optional<LineError> EpiNavigators::error_in_hindsight(const mrd::AcquisitionHeader& header) const {
  const auto found = slices_.find(header.idx.slice);
  if (found == slices_.end() || found->second.shots.empty()) return std::nullopt;
  const LineError& difference = found->second.shots.at(found->second.latest_segment).difference;
  const double share = header.has_any(mrd::kReverse) ? -0.5 : 0.5;
  return LineError{share * difference.delay_samples, share * difference.phase_rad};
}

}  // namespace tactus::io
