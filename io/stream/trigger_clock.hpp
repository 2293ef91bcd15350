#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "io/mrd/message.hpp"

namespace tactus::io {

/// Finds triggers in the ECG, whose last channel marks them, as siemens_to_ismrmrd writes it.
class TriggerClock {
 public:
  void watch(const mrd::Message& waveform);
  /// Returns nothing if no trigger is known from before that time.
  std::optional<std::uint32_t> ticks_since_trigger(std::uint32_t time_stamp, double tick_ms) const;

 private:
  /// The tick is not known before the first frame, and the ECG may come sooner.
  struct Trigger {
    std::uint32_t time_stamp;  ///< the stamp of its waveform
    double offset_ms;
  };

  std::deque<Trigger> triggers_;  ///< the latest, newest first
  bool is_marked_ = true;         ///< a lead that is never zero thus gives no trigger
};

}  // namespace tactus::io
