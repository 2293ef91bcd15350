// Finds the frames of a series that has no label for them.
#pragma once

#include "io/formats/pulseq/counting/readout_groups.hpp"

namespace tactus::io::pulseq {

/// Shots that repeat one path at the start, more often than any later path is repeated, only approach the
/// steady state.
void flag_dummy_shots(const std::vector<Readouts>& shots);

/// A change of the repetition ends a frame, while a cine's phases are collected over all segments. So a label
/// REP that returns to a frame to go on with other paths, as in an inner loop, counts phases.
void turn_inner_repetitions_into_phases(ScanPlan& plan, const Readouts& imaging);

void count_frames(ScanPlan& plan, const Readouts& series);

}  // namespace tactus::io::pulseq
