// Finds frames that may just as well be several, and notes the cause in the plan.
#pragma once

#include <string_view>

#include "io/formats/pulseq/counting/readout_groups.hpp"

namespace tactus::io::pulseq {

/// `has_reference` tells whether the scan has lines that serve only to calibrate the coils.
void doubt_frame(ScanPlan& plan, const Readouts& frame, bool has_reference);

/// Notes that a frame may have either number of readouts.
void doubt_parts(ScanPlan& plan, std::string_view cause, std::size_t part, std::size_t whole);

}  // namespace tactus::io::pulseq
