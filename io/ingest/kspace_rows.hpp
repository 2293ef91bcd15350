// Building k-space from readouts, and taking it apart again.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/ingest/readout.hpp"

namespace tactus::io {

std::size_t size_bytes(const Kspace& kspace);
/// Returns the size of `kspace` with one more readout of that many samples.
std::size_t size_bytes_with(const Kspace& kspace, int samples);

/// Pads the shorter readouts with samples that have no position.
void append_readout(Kspace& kspace, std::span<const KPoint> positions, const CoilSamples& values);

/// Notes the timing of readouts that are about to be appended.
void take_timing(KspaceFrame& frame, float dwell_time_us, int discarded_samples);

std::span<const KPoint> positions_of(const Kspace& kspace, int readout);
CoilSamples values_of(const Kspace& kspace, int readout);

/// Whether two readouts take the same way through k-space, as far as both go.
bool is_same_path(std::span<const KPoint> first, std::span<const KPoint> second);

/// Whether a sample stands out as the centre of k-space does, and no sample of noise or of a blank frame.
bool has_echo(const Kspace& frame);
/// Whether it has an echo, or neighbouring samples agree as those of noise do not. A spiral that starts from
/// rest has so many samples at the centre that none stands out.
bool has_signal(const Kspace& frame);

/// Returns the frame itself and its further encodings.
std::vector<KspaceFrame*> encodings_of(KspaceFrame& frame);

/// Leaves the readouts for which `is_kept` holds, in their order.
void keep_readouts(Kspace& kspace, const std::vector<bool>& is_kept);

}  // namespace tactus::io
