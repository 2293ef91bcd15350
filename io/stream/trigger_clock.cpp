#include "io/stream/trigger_clock.hpp"

#include <cmath>

#include "io/time/stamp_clock.hpp"

namespace tactus::io {

void TriggerClock::watch(const mrd::Message& waveform) {
  constexpr std::uint16_t kEcg = 0;
  constexpr std::size_t kKeptTriggers = 4096;  // some clients send the whole ECG ahead of the readouts
  const auto header = waveform.header<mrd::WaveformHeader>();
  const double sample_ms = header.sample_time_us / 1000.0;
  if (header.waveform_id != kEcg || header.channels < 2 || !(sample_ms > 0 && sample_ms < 2500)) return;

  constexpr std::size_t kSampleBytes = sizeof(std::uint32_t);
  const std::string_view marks =
      waveform.values().substr(kSampleBytes * (header.channels - 1) * header.number_of_samples);
  for (int sample = 0; sample < header.number_of_samples; ++sample) {
    const bool is_marked =
        marks.substr(sample * kSampleBytes, kSampleBytes).find_first_not_of('\0') != std::string_view::npos;
    if (is_marked && !is_marked_) triggers_.push_front({header.time_stamp, sample * sample_ms});
    is_marked_ = is_marked;
  }
  if (triggers_.size() > kKeptTriggers) triggers_.resize(kKeptTriggers);
}

std::optional<std::uint32_t> TriggerClock::ticks_since_trigger(std::uint32_t time_stamp,
                                                               double tick_ms) const {
  const StampClock clock(tick_ms);
  for (const Trigger& trigger : triggers_) {
    const std::int64_t ticks =
        clock.ticks_between(trigger.time_stamp, time_stamp) - std::llround(trigger.offset_ms / tick_ms);
    if (ticks >= 0) return ticks;
  }
  return std::nullopt;
}

}  // namespace tactus::io
