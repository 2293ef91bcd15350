#pragma once

#include "io/notes.hpp"
#include "kernels/mri/kspace.hpp"

namespace tactus::io {

/// Zeroes the channels that hold not one number. Left as they are, they would void every sample of the
/// others. Returns them.
std::vector<int> silence_broken_coils(Kspace& frame, Notes& notes);

/// Channels that are far louder than most at the edge of k-space, and no louder at its centre than there.
std::vector<int> find_noisy_coils(const Kspace& frame);
void silence_coil(Kspace& frame, int coil);

}  // namespace tactus::io
