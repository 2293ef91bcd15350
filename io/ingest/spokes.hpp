#pragma once

#include <cstdint>
#include <map>

#include "io/ingest/readout_options.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Numbers each series' spokes through the scan, so that one that is missing does not turn all later ones.
/// The line counter may run through the scan and wrap, start over with each frame, or stay at 0.
class SpokeCounter {
 public:
  std::int64_t number_of(const mrd::EncodingCounters& counters);

 private:
  struct Series {
    std::int64_t first_of_round;
    int line;
    int repetition;
    int lines_in_round;
  };
  std::map<SeriesKey, Series> series_;
};

/// `per_turn` counts only for turns.
double spoke_angle_rad(const SpokeOrder& order, std::int64_t number, int per_turn);

}  // namespace tactus::io
