// The times of a readout's samples, which the corrections of spirals need.
#pragma once

#include "protocols/pipeline/stage.hpp"
#include "recon/mri/spiral/time_segments.hpp"

namespace tactus::protocols {

/// The name of the CalibrationPart that a plane has if its trajectory follows a measured response.
inline constexpr const char* kGradientResponsePart = "gradient response";

Setting dwell_time_setting();

class ReadoutTiming {
 public:
  /// Throws an Error that names `setting` if the scan's samples have no known times.
  ReadoutTiming(const StageContext& context, const char* setting);

  /// They count from a readout's first sample, also if that was discarded.
  const mri::ReadoutTimes& times() const { return times_; }
  bool suits(const io::KspaceFrame& frame) const {
    return frame.dwell_time_us == stated_dwell_us_ && frame.discarded_samples == discarded_samples_;
  }

 private:
  float stated_dwell_us_;
  int discarded_samples_;
  mri::ReadoutTimes times_{};
};

}  // namespace tactus::protocols
