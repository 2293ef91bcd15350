#include "io/time/frame_clock.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/time/calendar.hpp"

namespace tactus::io {
namespace {

std::optional<double> vendor_tick_ms(const mrd::ScanHeader& header) {
  if (header.is_siemens()) return kUsualTickMs;
  if (header.is_made_by("osi2")) return 1;
  if (header.is_made_by("komamri")) return 0.001;
  return std::nullopt;
}

}  // namespace

FrameClock::FrameClock(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
    : notes_(notes),
      is_tick_set_(options.tick_ms.has_value()),
      is_tick_known_(is_tick_set_ || vendor_tick_ms(header)),
      is_siemens_(header.is_siemens()),
      first_(header, options.readouts.per_frame),
      stamps_(options.tick_ms ? options.tick_ms : vendor_tick_ms(header)) {}

std::optional<StampClock> FrameClock::early_clock() const {
  if (!is_tick_set_ && first_.stamps_count_readouts(is_siemens_)) return std::nullopt;
  StampClock clock = stamps_;
  first_.measure_ms(clock);
  return clock.runs() || is_tick_known_ ? std::optional(clock) : std::nullopt;
}

void FrameClock::begin(const KspaceFrame& frame) {
  if (!is_tick_set_ && first_.stamps_count_readouts(is_siemens_)) stamps_.distrust();
  first_duration_ms_ = first_.measure_ms(stamps_);
  first_readouts_ = std::max(1, frame.kspace.readouts());
  interval_ = first_.expected_interval();
  if (first_duration_ms_) period_.expect(*first_duration_ms_ / simultaneous_frames());
}

void FrameClock::set_times(KspaceFrame& frame) {
  if (frames_ == 0) begin(frame);
  FrameLabel& label = frame.label;
  const std::optional<double> stamped_ms = stamps_.time_ms(label, interval_);
  const std::optional<double> stated_ms = stated_time_ms(frame);
  label.time_ms = stamped_ms ? stamped_ms : stated_ms;
  // Siemens' stamps count from midnight.
  if (const double ms = label.acquisition_time_stamp * tick_ms(); is_siemens_ && stamped_ms && ms < kDayMs)
    label.time_of_day_ms = ms;
  period_.add(label.series, stamped_ms, tick_ms());
  label.period_ms = period_.period_ms();
  // Without a signal, Siemens' stamps count on from the last trigger of an earlier patient.
  constexpr double kLongestTriggerDelayMs = 60'000;
  if (const double ms = label.physiology_time_stamp[0] * tick_ms();
      ms > 0 && !(is_siemens_ && ms > kLongestTriggerDelayMs))
    label.trigger_ms = ms;
  // The second frame may still confirm a tick.
  if (++frames_ == 3 && stamps_.is_tick_guessed()) {
    notes_.say(
        fmt::format("time stamps are taken to count {} ms, which the header does not confirm; tick_ms "
                    "states their unit",
                    tick_ms()));
  }
}

std::optional<double> FrameClock::stated_time_ms(const KspaceFrame& frame) {
  if (!first_duration_ms_) return frames_ == 0 ? std::optional(0.0) : std::nullopt;
  if (frames_ % simultaneous_frames() == 0) {
    const double share = static_cast<double>(frame.kspace.readouts()) / first_readouts_;
    began_ms_ = ends_ms_;
    ends_ms_ += *first_duration_ms_ * (first_.is_stated_by_readout() ? share : 1);
  }
  return began_ms_;
}

}  // namespace tactus::io
