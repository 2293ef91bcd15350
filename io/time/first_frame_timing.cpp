#include "io/time/first_frame_timing.hpp"

#include <algorithm>
#include <cmath>

#include "io/limits.hpp"

namespace tactus::io {
namespace {

/// Few real-time sequences space their readouts further. A shorter TR is thus taken to be a readout's.
constexpr double kLongestReadoutSpacingMs = 15;

SeriesKey series_of(const mrd::AcquisitionHeader& readout) {
  return {readout.idx.slice, readout.idx.contrast, readout.idx.set};
}

struct StampedDuration {
  double ticks = 0;
  double error_ticks = 0;
  int shots = 1;
};

/// The stamps tell only when readouts begin, so the last readout, or the last train of them, is taken to last
/// as long as the others.
StampedDuration stamped_duration(const std::vector<std::uint32_t>& stamps, const StampClock& clock) {
  std::vector<std::int64_t> steps;
  for (std::size_t line = 1; line < stamps.size(); ++line)
    steps.push_back(clock.ticks_between(stamps[line - 1], stamps[line]));
  if (steps.empty()) return {};
  std::vector<std::int64_t> ranked = steps;
  const auto median = ranked.begin() + std::ssize(ranked) / 2;
  std::ranges::nth_element(ranked, median);

  std::int64_t ticks = 0;
  std::int64_t ticks_to_last_shot = 0;
  std::size_t lines_before_last_shot = 0;
  int pauses = 0;
  for (std::size_t line = 0; line < steps.size(); ++line) {
    ticks += steps[line];
    if (steps[line] <= 3 * *median + 2) continue;
    ++pauses;
    ticks_to_last_shot = ticks;
    lines_before_last_shot = line + 1;
  }
  const bool are_shots_alike = pauses > 0 && lines_before_last_shot * (pauses + 1) == stamps.size() * pauses;
  const double parts = are_shots_alike ? pauses : static_cast<double>(steps.size());
  const double scale = (parts + 1) / parts;
  return {scale * static_cast<double>(are_shots_alike ? ticks_to_last_shot : ticks), scale,
          are_shots_alike ? pauses + 1 : 1};
}

}  // namespace

FirstFrameTiming::FirstFrameTiming(const mrd::ScanHeader& header, int readouts_per_frame)
    : tr_ms_(header.repetition_time_ms),
      echo_spacing_ms_(header.echo_spacing_ms),
      echo_train_length_(header.echo_train_length),
      slices_(1 + std::clamp<int>(header.last_slice, 0, UINT16_MAX)),
      is_labelled_epi_(header.trajectory == "epi"),
      is_labelled_cartesian_(header.trajectory == "cartesian"),
      readouts_per_frame_(readouts_per_frame) {}

void FirstFrameTiming::watch(const mrd::AcquisitionHeader& readout) {
  if (has_ended_) return;
  const std::uint32_t stamp = readout.acquisition_time_stamp;
  const bool rises_by_one = stamp == previous_stamp_ + 1;
  previous_stamp_ = stamp;
  const bool is_imaging = !readout.has_any(mrd::kNoise | mrd::kNoImage) && readout.encoding_space_ref == 0 &&
                          readout.number_of_samples > 1;
  // A reference scan before the frame has a pace of its own.
  if (stamps_.empty() && (!is_imaging || readout.is_only_calibration())) return;
  const bool is_own = is_imaging && (stamps_.empty() || series_of(readout) == series_of(latest_));
  if (is_own && begins_next_frame(readout)) {
    has_ended_ = true;
    return;
  }
  stamps_rise_by_one_ = stamps_rise_by_one_ && (stamps_.empty() || rises_by_one);
  ++readouts_;
  if (is_imaging && series_.size() < kMaxSeries) {
    series_.insert(series_of(readout));
    sets_.insert(readout.idx.set);
  }
  if (!is_own) return;
  if (!stamps_.empty()) {
    reversals_ += readout.has_any(mrd::kReverse) != latest_.has_any(mrd::kReverse) ? 1 : 0;
    line_rises_ += readout.idx.kspace_encode_step_1 > latest_.idx.kspace_encode_step_1 ? 1 : 0;
    line_falls_ += readout.idx.kspace_encode_step_1 < latest_.idx.kspace_encode_step_1 ? 1 : 0;
  }
  latest_ = readout;
  stamps_.push_back(stamp);
  readouts_within_ = readouts_;
  interleaved_series_ = static_cast<int>(series_.size());
  interleaved_sets_ = static_cast<int>(sets_.size());
}

bool FirstFrameTiming::begins_next_frame(const mrd::AcquisitionHeader& readout) const {
  constexpr std::size_t kMostLines = 1 << 20;
  if (stamps_.empty()) return false;
  if (stamps_.size() == kMostLines) return true;
  if (readouts_per_frame_ > 0) return stamps_.size() == readouts_per_frame_;
  return readout.idx.repetition != latest_.idx.repetition || readout.idx.phase != latest_.idx.phase ||
         (latest_.has_any(mrd::kLastInSlice | mrd::kLastInRepetition) &&
          readout.idx.average <= latest_.idx.average);
}

bool FirstFrameTiming::stamps_count_readouts(bool is_tick_known) const {
  if (stamps_.size() < 2) return false;
  const auto skips = [](std::uint32_t stamp, std::uint32_t next) { return next != stamp + 1; };
  if (!stamps_rise_by_one_ && std::ranges::adjacent_find(stamps_, skips) != stamps_.end()) return false;
  // Readouts that are one usual tick apart look like a counter. The header can tell them from one, and so can
  // a start far from 0.
  constexpr std::uint32_t kHighestFirstCount = 100'000;
  const bool starts_low = stamps_.front() < kHighestFirstCount;
  const double usual_ms = (stamps_.back() - stamps_.front()) * kUsualTickMs * lines() / (lines() - 1);
  const std::vector<double> stated_ms = expected_duration().stated_ms;
  const auto confirms = [&](double ms) { return agrees(usual_ms, starts_low ? 0 : kUsualTickMs, ms); };
  if (std::ranges::any_of(stated_ms, confirms)) return false;
  return starts_low || (!is_tick_known && !stated_ms.empty());
}

bool FirstFrameTiming::is_epi() const {
  return is_labelled_epi_ || (is_labelled_cartesian_ && 2 * reversals_ >= lines() && reversals_ > 0);
}

int FirstFrameTiming::stated_shots() const {
  if (echo_train_length_ > 1 && (interleaved_series_ == 1 || is_epi()))
    return static_cast<int>(std::ceil(lines() / echo_train_length_));
  // Each shot of EPI crosses k-space once.
  if (is_epi()) return 1 + std::min(line_rises_, line_falls_);
  if (echo_spacing_ms_ && tr_ms_ && *tr_ms_ >= 0.9 * lines() * *echo_spacing_ms_) return 1;
  return static_cast<int>(stamps_.size());
}

bool FirstFrameTiming::is_stated_by_readout() const { return !tr_ms_ || stated_shots() == lines(); }

double FirstFrameTiming::share_of_tr_ms(double duration_ms) const {
  const bool slices_share_tr = interleaved_series_ < slices_ && slices_ * duration_ms <= 1.05 * *tr_ms_;
  return slices_share_tr ? *tr_ms_ / slices_ : *tr_ms_;
}

std::optional<double> FirstFrameTiming::stated_ms() const {
  if (stamps_.empty()) return std::nullopt;
  const double train_ms = lines() * echo_spacing_ms_.value_or(0);
  if (!tr_ms_) return echo_spacing_ms_ ? std::optional(train_ms * interleaved_series_) : std::nullopt;
  const int shots = stated_shots();
  if (shots == 1 && lines() > 1) return share_of_tr_ms(train_ms);
  // Siemens states the time of a segment, which is a whole number of echo spacings.
  if (const double segment = *tr_ms_ / echo_spacing_ms_.value_or(*tr_ms_);
      shots == lines() && interleaved_series_ == 1 && segment > 1.5 &&
      std::abs(segment - std::round(segment)) < 0.02)
    return train_ms;
  // Echoes and slices share a TR, but each set has its own excitation.
  return shots * *tr_ms_ * interleaved_sets_;
}

ExpectedTime FirstFrameTiming::expected_duration() const {
  const auto readouts = static_cast<double>(readouts_within_);
  const double sampling_ms = 1e-3 * latest_.number_of_samples * latest_.sample_time_us;
  ExpectedTime expected{.most_ms = readouts * std::max(kLongestReadoutSpacingMs, 2 * sampling_ms)};
  if (const std::optional<double> ms = stated_ms()) expected.stated_ms.push_back(*ms);
  if (echo_spacing_ms_) {
    for (const int turns : {1, interleaved_series_})
      expected.stated_ms.push_back(lines() * turns * *echo_spacing_ms_);
  }
  if (!tr_ms_) return expected;
  for (const int turns : {1, interleaved_series_}) expected.stated_ms.push_back(lines() * turns * *tr_ms_);
  expected.stated_ms.push_back(*tr_ms_);
  if (*tr_ms_ < kLongestReadoutSpacingMs) {
    // Navigators and preparation pulses make a frame longer than its TRs, and nothing makes it shorter.
    expected.least_ms = 0.8 * lines() * *tr_ms_;
    expected.most_ms = 2.2 * lines() * *tr_ms_ * interleaved_sets_;
  }
  return expected;
}

ExpectedTime FirstFrameTiming::expected_interval() const {
  constexpr double kLongestPause = 20;  // in frames
  ExpectedTime expected = expected_duration();
  if (const std::optional<double> ms = stated_ms(); ms && slices_ > 1)
    expected.stated_ms.push_back(*ms * slices_);
  expected.most_ms *= kLongestPause;
  expected.least_ms = std::max(expected.least_ms, 0.1 * lines());
  return expected;
}

std::optional<double> FirstFrameTiming::measure_ms(StampClock& clock) const {
  const StampedDuration stamped = stamped_duration(stamps_, clock);
  ExpectedTime expected = expected_duration();
  if (tr_ms_ && stamped.shots > 1) {
    expected.stated_ms.insert(expected.stated_ms.begin(), stamped.shots * *tr_ms_);
    expected.most_ms = std::max(expected.most_ms, 2.2 * stamped.shots * *tr_ms_);
  }
  clock.calibrate(stamped.ticks, stamped.error_ticks, expected);
  if (!clock.runs()) return stated_ms();

  const double duration_ms = stamped.ticks * clock.tick_ms();
  const double error_ms = stamped.error_ticks * clock.tick_ms();
  // A TR that outlasts the frame includes the pause after it.
  if (tr_ms_ && *tr_ms_ >= duration_ms - error_ms) return share_of_tr_ms(duration_ms - error_ms);
  // The header's figures are finer than ticks.
  for (const double ms : expected.stated_ms) {
    if (agrees(duration_ms, error_ms, ms)) return ms;
  }
  return duration_ms;
}

}  // namespace tactus::io
