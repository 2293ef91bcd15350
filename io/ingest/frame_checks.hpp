// Frames that would give a plausible but wrong image. Each refusal names the setting that settles it.
#pragma once

#include "io/ingest/readout.hpp"

namespace tactus::io {

/// Whether a Cartesian frame's plane only follows the body. Slices without a counter would repeat its lines.
bool is_tracked_slice(const Kspace& frame, const FrameHistory& history);

/// Handles a frame within which the plane jumps. Spokes or spirals that were steered once keep the plane that
/// has more of them. Anything else throws an Error. So does a series' first frame, whose planes may be
/// slices.
void keep_one_plane(KspaceFrame& frame, FrameHistory& history, bool can_lose_readouts);

void refuse_spokes_as_lines(const Kspace& frame);

/// Checks a frame whose zeros were taken for gaps. The sensitivities of several coils would fill an object's
/// own zeros, but with one coil they may be either.
void refuse_unclear_zeros(const Kspace& frame, CartesianSpacing spacing);

/// Throws an Error if the frame runs through its lines more than once, unless it has each of them as often
/// as the header states `averages`.
void refuse_unmarked_line_frames(const Kspace& frame, int averages);

/// Throws an Error if the frame has far more readouts than an image of that matrix needs, unless they make
/// a single sweep.
void refuse_unmarked_spoke_frames(const Kspace& frame, int matrix);

/// Checks spokes whose header states no oversampling. The header of an image that the scanner interpolates
/// looks the same.
void refuse_unclear_oversampling(const Kspace& frame, float step);

/// Throws an Error if forward and reversed lines alternate, no navigators correct them, and they may differ.
void refuse_uncorrected_epi(const Kspace& frame, const FrameHistory& history, CartesianSpacing spacing);

/// Checks EPI that flags no line as reversed. Throws an Error if its alternate readouts may differ.
void refuse_unflagged_epi(const Kspace& frame, CartesianSpacing spacing);

}  // namespace tactus::io
