#pragma once

#include <map>
#include <optional>

#include "io/frame_source.hpp"
#include "io/time/period_meter.hpp"
#include "io/time/stamp_clock.hpp"

namespace tactus::io {

/// Times X-ray frames and finished images: as their source says, else by their stamps, else by the frame
/// time.
class ImageClock {
 public:
  ImageClock(const SourceOptions& options, std::optional<double> frame_time_ms);

  void expect_period(std::optional<double> period_ms) { period_.expect(period_ms); }
  /// Completes the label's times. Call it for each image, in order, but not for darks and flats.
  void set_times(FrameLabel& label);
  double tick_ms() const { return stamps_.tick_ms(); }

 private:
  std::optional<double> frame_time_ms_;
  ExpectedTime interval_;
  StampClock stamps_;
  PeriodMeter period_;
  std::map<SeriesKey, double> frames_of_series_;
};

}  // namespace tactus::io
