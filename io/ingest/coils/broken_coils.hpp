#pragma once

#include "io/notes.hpp"
#include "kernels/mri/kspace.hpp"

namespace tactus::io {

/// Zeroes the channels that hold not one number, and returns them. Left as they are, they would void every
/// sample of the others.
std::vector<int> silence_broken_coils(Kspace& frame, Notes& notes);

/// Finds the channels that are far louder than most at the edge of k-space, and no louder at its centre than
/// there.
std::vector<int> find_noisy_coils(const Kspace& frame);
void silence_coil(Kspace& frame, int coil);

}  // namespace tactus::io
