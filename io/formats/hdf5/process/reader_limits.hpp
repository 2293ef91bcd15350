// What a reader's process may use. Waiting, for a disk or for the program, is never limited.
#pragma once

#include <span>

#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

/// The exit status of a reader that has spent too much CPU time in one call of the library.
inline constexpr int kStuckStatus = 99;

/// From now on, this process has the memory and the time for each call that any small file needs.
void limit_reader();
/// Tells the limit on time that another call begins.
void note_progress();

/// Raises the limits for the indices that a file of this size can have.
void allow_for_file(double size_bytes);
/// Raises the limits for reading, and unpacking, a part of the dataset that has these sizes.
void allow_for_part(hid_t dataset, std::span<const hsize_t> part);

}  // namespace tactus::io::hdf5
