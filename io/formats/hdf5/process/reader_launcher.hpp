// Starts the processes in which the HDF5 library reads.
//
// To run the program again would load CUDA's libraries for every file. To fork it would stall its threads,
// and copy locks that they hold. So every program that links this forks once before main(), while it is small
// and has one thread, and that launcher forks the readers. A function has the same address in all of them.
#pragma once

#include "io/system/descriptor.hpp"

namespace tactus::io::hdf5 {

/// The last packet on a reader's socket.
struct ReaderEnd {
  int start_error = 0;  ///< an errno
  int wait_status = 0;
};

/// Runs `work` in a new process, and returns the other end of its socket of packets. The process has no other
/// descriptors and holds back all signals. It is killed when that end is closed, or when the program ends.
/// Throws a std::system_error.
Descriptor launch_reader(void (*work)(int socket));

/// Returns false once the launcher has been killed. Only a new start of the program brings it back.
bool can_launch_readers();

}  // namespace tactus::io::hdf5
