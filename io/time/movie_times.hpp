#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

/// The times of the images that have been written to a file.
class MovieTimes {
 public:
  explicit MovieTimes(const ScanDescription& scan);

  void add(const FrameLabel& label);
  /// Whether every image has brought its time.
  bool are_known() const { return are_known_; }
  /// Returns the time from a frame to the next of its series. That is a detector's frame time, or else the
  /// mean without the gaps.
  std::optional<double> usual_interval_ms() const;
  /// Returns the time from each frame of a series to its next. Where that is unknown, as after the last, it
  /// is `usual_ms`, and as much again for each X-ray frame that is missing there.
  std::vector<double> intervals_ms(const SeriesKey& series, double usual_ms) const;

 private:
  std::optional<double> frame_time_ms_;
  bool is_mr_;  // An MR image's frame time may be that of another slice or beat.
  bool is_xray_;
  std::map<SeriesKey, std::vector<double>> times_ms_;  // NaN where unknown
  std::vector<std::uint16_t> numbers_;                 // X-ray scans number their frames without a gap.
  bool are_known_ = true;
};

}  // namespace tactus::io
