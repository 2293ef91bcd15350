// The field map that a plane's first two echoes give. All its echoes and sets use it.
#pragma once

#include "protocols/pipeline/stage.hpp"
#include "recon/mri/spiral/echo_field.hpp"

namespace tactus::protocols {

struct MeasuredField final : CalibrationPart {
  static constexpr const char* kName = "field from echoes";

  /// Throws an Error if nothing tells the spacing of the echoes.
  MeasuredField(Stream& stream, const Settings& settings, const io::ScanDescription& scan);

  /// Takes the frequencies of the signal from the map as it is now. It waits for the device.
  void measure_span();
  /// Returns the middle of the frequencies that are corrected, if they reach `range_hz` to either side.
  double centre_hz(double range_hz) const;
  /// Waits for the device, and returns the share of the signal whose frequency is not between these.
  double share_beyond(double low_hz, double high_hz) const;

  enum class Progress { kUnmeasured, kInTrials, kMeasured };

  mri::EchoField field;
  double spacing_s;
  Progress progress = Progress::kUnmeasured;
  bool has_stage = false;  ///< whether the protocol has one that measures
  double lowest_hz = 0;
  double mean_hz = 0;
  double highest_hz = 0;
};

}  // namespace tactus::protocols
