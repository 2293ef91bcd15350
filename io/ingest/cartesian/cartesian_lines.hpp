#pragma once

#include "io/scan.hpp"

namespace tactus::io {

/// Returns the ky of a readout.
float line_of(const Kspace& frame, int readout);

/// Returns the ky of the readout with the most energy.
float strongest_line(const Kspace& frame);

/// Leaves each line of a Cartesian frame once, in order of first appearance, as the mean of its readouts.
/// They may cover different parts of the line. A NaN counts only where there is nothing else. Returns true if
/// the frame has changed.
bool average_repeated_lines(Kspace& frame, CartesianSpacing spacing);

/// Whether most lines have a strong echo, which only those through the centre of k-space can, or those of an
/// object that is thin across the lines. The latter is told from spokes if it lies off centre.
bool look_like_spokes(const Kspace& frame);

/// Returns the ky of the strongest line, if that is further out than `tolerance` and the frame falls off on
/// both sides of it. Returns 0 otherwise.
float find_misplaced_centre(const Kspace& frame, float tolerance);

}  // namespace tactus::io
