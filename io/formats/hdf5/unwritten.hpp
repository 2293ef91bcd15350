#pragma once

#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

/// What was never written reads as zeros, so a file of a few bytes can claim any amount of them. Throws a
/// Hdf5Error for a large dataset that is nearly all of that kind.
void refuse_if_unwritten(hid_t dataset);

}  // namespace tactus::io::hdf5
