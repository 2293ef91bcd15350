// Tells the echoes of an excitation apart, and from its navigators.
#pragma once

#include "io/formats/pulseq/counting/readout_groups.hpp"

namespace tactus::io::pulseq {

void count_echoes(const ScanPlan& plan, const Readouts& readouts);

/// Takes central lines that have no image of their own out of `imaging`, whose echoes have been counted.
void flag_unencoded_lines(const ScanPlan& plan, Readouts& imaging);

}  // namespace tactus::io::pulseq
