#pragma once

#include "io/mrd/acquisition.hpp"
#include "io/scan.hpp"

namespace tactus::io::mrd {

/// Returns what all readouts of a frame share. It has no flags, dwell time, line number or trajectory.
AcquisitionHeader readout_header_for(const FrameLabel& label, int samples, int coils);

}  // namespace tactus::io::mrd
