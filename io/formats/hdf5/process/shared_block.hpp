#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace tactus::io::hdf5 {

/// Memory that two processes share, and that goes with the last of them. It is System V's, since a limit on
/// the size of files would also hold for a file in memory. Failures throw a std::system_error.
class SharedBlock {
 public:
  /// What another process needs to know.
  struct Name {
    int id = -1;
    std::size_t size_bytes = 0;
  };

  SharedBlock() = default;
  explicit SharedBlock(std::size_t size_bytes);
  explicit SharedBlock(Name name);

  Name name() const { return name_; }
  std::span<std::byte> bytes() const { return {start_.get(), name_.size_bytes}; }

 private:
  struct Detach {
    void operator()(std::byte* start) const;
  };

  Name name_;
  std::unique_ptr<std::byte, Detach> start_;
};

}  // namespace tactus::io::hdf5
