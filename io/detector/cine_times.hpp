#pragma once

#include <map>
#include <optional>

#include "io/scan.hpp"

namespace tactus::io {

/// Times finished DICOM images. A real-time series is timed by when its images were acquired. The phases of a
/// cine were acquired together, over many beats, so their trigger times space them.
class CineTimes {
 public:
  /// Returns the time since the first image, if the file tells it. `acquired_ms` is a time of day.
  std::optional<double> time_ms(const FrameLabel& label, std::optional<double> acquired_ms);

 private:
  struct Image {
    double time_ms = 0;
    std::optional<double> acquired_ms;
    std::optional<double> trigger_ms;
  };

  std::optional<double> first_acquired_ms_;
  std::map<SeriesKey, Image> latest_;
};

}  // namespace tactus::io
