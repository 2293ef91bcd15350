// The C-arm phantom as a detector would present it.
#pragma once

#include "io/scan.hpp"
#include "recon/xray/carm_phantom.hpp"

namespace tactus::tools {

class SimulatedCarm {
 public:
  /// The darks span 8 K if the detector warms, so that they show how its offset follows.
  explicit SimulatedCarm(const xray::CarmOptions& options, int darks_and_flats = 16);

  const xray::CarmPhantom& phantom() const { return phantom_; }
  io::ScanDescription description() const;
  /// Counts the darks and the flats, which come first.
  int calibration_frames() const { return 2 * darks_and_flats_; }
  io::DetectorFrame next();

 private:
  xray::CarmOptions options_;
  xray::CarmPhantom phantom_;
  int darks_and_flats_;
  int frames_ = 0;
};

}  // namespace tactus::tools
