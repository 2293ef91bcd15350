#pragma once

#include <cstdint>
#include <optional>

#include "io/frame_source.hpp"
#include "io/notes.hpp"
#include "io/time/first_frame_timing.hpp"
#include "io/time/period_meter.hpp"

namespace tactus::io {

/// Gives each frame of k-space its time, its trigger delay and the scan's period. It never looks ahead: the
/// first frame's readouts tell the period, and later frames correct it if there are pauses between them.
class FrameClock {
 public:
  FrameClock(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes);

  /// Says that the readouts of all partitions make the frames of so many slices. Call it before watch().
  void expect_stack(int partitions, int slices) {
    first_.expect_partitions(partitions);
    slices_in_volume_ = slices;
  }
  /// Call it for each readout.
  void watch(const mrd::AcquisitionHeader& readout) {
    if (frames_ == 0) first_.watch(readout);
  }
  /// Call it for each frame, in order, while it has the readouts that were acquired.
  void set_times(KspaceFrame& frame);
  double tick_ms() const { return stamps_.tick_ms(); }
  /// Returns the clock as the first readouts alone set it, for use before any frame. Returns nothing if they
  /// tell no tick.
  std::optional<StampClock> early_clock() const;

 private:
  int simultaneous_frames() const { return first_.interleaved_series() * slices_in_volume_; }
  void begin(const KspaceFrame& frame);
  /// Times a frame by the header, for a scan whose stamps tell no time.
  std::optional<double> stated_time_ms(const KspaceFrame& frame);

  Notes& notes_;
  bool is_tick_set_;
  bool is_tick_known_;
  bool is_siemens_;
  FirstFrameTiming first_;
  StampClock stamps_;
  PeriodMeter period_;
  int slices_in_volume_ = 1;
  std::int64_t frames_ = 0;
  ExpectedTime interval_;
  std::optional<double> first_duration_ms_;
  int first_readouts_ = 0;
  double began_ms_ = 0;  // when the latest frame began, by the header
  double ends_ms_ = 0;
};

}  // namespace tactus::io
