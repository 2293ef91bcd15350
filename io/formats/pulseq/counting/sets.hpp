// Tells sets and averages apart, by what the sequence plays before each readout.
#pragma once

#include "io/formats/pulseq/counting/readout_groups.hpp"

namespace tactus::io::pulseq {

/// If each of a frame's shots comes at once again, those are averages. With other gradients, times or pulses
/// before their readouts, they are sets.
void count_sets(const ScanPlan& plan, const Readouts& readouts);

/// Spokes and spirals may turn on from one set to the next, so that only their moments and pulses tell it.
void count_turning_sets(const ScanPlan& plan, const Readouts& imaging);

}  // namespace tactus::io::pulseq
