#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/time/stamp_clock.hpp"

namespace tactus::io {

/// What the header and the readouts of a scan's first frame tell of its pace.
///
/// TR has three meanings in the headers: the time from one readout of a series to the next, the time from one
/// train of readouts to the next (EPI, turbo spin echo, Siemens' segments), or the time of a whole frame
/// (single shots, Siemens' real-time cine).
class FirstFrameTiming {
 public:
  /// `readouts_per_frame` is 0 if flags and counters end the frames.
  FirstFrameTiming(const mrd::ScanHeader& header, int readouts_per_frame);

  /// The readouts of a frame are then counted in each partition.
  void expect_partitions(int count) { readouts_per_frame_ *= count; }
  /// Call it for each readout, until the first frame has ended.
  void watch(const mrd::AcquisitionHeader& readout);

  /// Whether the stamps only number the readouts, of the scan or of each series.
  bool stamps_count_readouts(bool is_tick_known) const;
  /// Teaches `clock` by the frame's stamps. Returns the time from its start to that of the next frame that is
  /// not interleaved with it, by the stamps if they run, else by the header.
  std::optional<double> measure_ms(StampClock& clock) const;
  /// Returns the time from the frame's start to that of its series' next frame.
  ExpectedTime expected_interval() const;
  /// Returns how many series are acquired at the same time, this frame's included.
  int interleaved_series() const { return interleaved_series_; }
  /// Whether the header's time for a frame grows with its readouts.
  bool is_stated_by_readout() const;

 private:
  bool begins_next_frame(const mrd::AcquisitionHeader& readout) const;
  double lines() const { return static_cast<double>(stamps_.size()); }
  bool is_epi() const;
  int stated_shots() const;
  /// Returns the frame's duration by the header alone.
  std::optional<double> stated_ms() const;
  ExpectedTime expected_duration() const;
  /// Returns TR, or one slice's part of it if all slices fit into it.
  double share_of_tr_ms(double duration_ms) const;

  std::optional<double> tr_ms_;
  std::optional<double> echo_spacing_ms_;
  int echo_train_length_;
  int slices_;
  bool is_labelled_epi_;
  bool is_labelled_cartesian_;
  std::size_t readouts_per_frame_;

  mrd::AcquisitionHeader latest_{};    // the frame's latest readout
  std::vector<std::uint32_t> stamps_;  // the time stamps of the frame's readouts
  bool has_ended_ = false;
  int reversals_ = 0;  // how often the readout's direction reverses
  int line_rises_ = 0;
  int line_falls_ = 0;
  std::set<SeriesKey> series_;
  std::set<int> sets_;
  int interleaved_series_ = 1;
  int interleaved_sets_ = 1;
  std::int64_t readouts_ = 0;         // the readouts of any series since the frame began
  std::int64_t readouts_within_ = 0;  // the same count, up to the frame's latest readout
  std::uint32_t previous_stamp_ = 0;
  bool stamps_rise_by_one_ = true;
};

}  // namespace tactus::io
