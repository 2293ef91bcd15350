// Finds the velocity encodings of spokes and spirals that turn on from one encoding to the next.
#pragma once

#include "io/formats/pulseq/counting/readout_groups.hpp"

namespace tactus::io::pulseq {

/// Returns the number of each readout's encoding, or nothing if the gradients' first moments tell none.
std::vector<std::size_t> flow_encodings_of(const ScanPlan& plan, const Readouts& series);

}  // namespace tactus::io::pulseq
