// A plan's readouts, grouped by their frames and by their excitations.
#pragma once

#include <map>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/pulseq/scan_plan.hpp"

namespace tactus::io::pulseq {

using Readouts = std::vector<PlannedReadout*>;

/// Spokes and spirals that turn on with each shot have at most this many encodings of one kind.
inline constexpr std::size_t kMostSets = 8;

template <class Number>
std::uint16_t as_counter(Number number) {
  if (std::cmp_greater(number, UINT16_MAX - 1))
    fail("has a label, or a number of frames or echoes, above the limit of {}; shorten it", UINT16_MAX - 1);
  return static_cast<std::uint16_t>(number);
}

inline std::array<int, 5> frame_of(const PlannedReadout& readout) {
  const mrd::EncodingCounters& counters = readout.counters;
  return {counters.slice, counters.contrast, counters.set, counters.phase, counters.repetition};
}

/// Returns the frames as far as the counters tell them apart by now.
inline std::map<std::array<int, 5>, Readouts> frames_of(const Readouts& readouts) {
  std::map<std::array<int, 5>, Readouts> found;
  for (PlannedReadout* readout : readouts) found[frame_of(*readout)].push_back(readout);
  return found;
}

inline std::vector<Readouts> shots_of(const ScanPlan& plan, const Readouts& readouts) {
  std::vector<Readouts> shots;
  int shot = -1;
  for (PlannedReadout* readout : readouts) {
    if (const int own = plan.played(*readout).shot; std::exchange(shot, own) != own) shots.emplace_back();
    shots.back().push_back(readout);
  }
  return shots;
}

inline bool has_trains(const ScanPlan& plan, const Readouts& readouts) {
  return shots_of(plan, readouts).size() < readouts.size();
}

inline void forget_flagged(Readouts& imaging) {
  std::erase_if(imaging, [](const PlannedReadout* readout) { return !readout->is_imaging(); });
}

inline bool is_central_line(const PlannedReadout* readout) { return readout->path == 0; }

}  // namespace tactus::io::pulseq
