#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "io/ingest/readout_options.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Numbers each series' spokes through the scan, so that one that is missing does not turn all later ones.
/// The line counter may run through the scan and wrap, start over with each frame, or stay at 0. In a
/// segmented cine, it is the number itself. Partitions that have the same line counter have the same spoke.
class SpokeCounter {
 public:
  SpokeCounter(const mrd::ScanHeader& header, const ReadoutOptions& options);

  /// Throws an Error if the line counter does none of that.
  std::int64_t number_of(const mrd::EncodingCounters& counters);
  /// Returns the lines of a frame, by the options or else by the header.
  int stated_lines() const { return stated_lines_; }

 private:
  struct Series {
    std::int64_t first_of_round;
    int line;
    int repetition;
    int lines_in_round;
    int first_line_of_round;
    bool has_varied = false;
    int phase = 0;
    std::int64_t readouts = 0;
    std::map<int, int> line_of_partition = {};  // the latest in this round
  };

  void begin_round(Series& series, int line, int frames_on) const;

  bool follows_lines_;
  int first_line_;
  int stated_lines_;
  bool may_be_segmented_;
  bool is_segmented_;
  std::map<SeriesKey, Series> series_;
};

/// Counts the spokes of the scan's first frame, with those that are missing between them. A wrong number in
/// the header would spread a turn's spokes at wrong angles.
class FirstTurn {
 public:
  /// Takes each spoke with its number from SpokeCounter.
  void watch(const mrd::AcquisitionHeader& spoke, std::int64_t number);
  /// Throws an Error unless the frame, which has ended, had so many.
  void require_spokes(int stated, bool is_segmented_cine) const;

 private:
  std::optional<mrd::EncodingCounters> first_;
  std::int64_t first_number_ = 0;
  std::int64_t last_number_ = 0;
  std::int64_t highest_of_scan_ = 0;
  int highest_line_ = 0;
  bool has_ended_ = false;
  bool is_flagged_ = false;
};

/// `per_turn` counts only for turns.
double spoke_angle_rad(const SpokeOrder& order, std::int64_t number, int per_turn);

}  // namespace tactus::io
