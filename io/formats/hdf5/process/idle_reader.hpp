// A command asks a file several questions in a row, and a new process for each would take longer than the
// answers. No process reads a second file, so that one file's damage cannot show in another.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>

#include "io/system/descriptor.hpp"

namespace tactus::io::hdf5 {

/// What a reader's process is good for: one version of one file, at one priority.
struct ReaderUse {
  /// The priority is that of the calling thread.
  explicit ReaderUse(const std::filesystem::path& path);
  ReaderUse() = default;
  bool operator==(const ReaderUse&) const = default;

  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t changed_ns = 0;
  int niceness = 0;
};

/// Holds the socket of the reader that was the last to finish its work. Thread-safe.
class IdleReader {
 public:
  static IdleReader& of_program();

  void keep(const ReaderUse& use, Descriptor socket);
  /// The descriptor is closed if no idle reader fits that use.
  Descriptor take(const ReaderUse& use);

 private:
  std::mutex mutex_;
  ReaderUse use_;
  Descriptor socket_;
};

}  // namespace tactus::io::hdf5
