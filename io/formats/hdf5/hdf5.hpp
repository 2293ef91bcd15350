// HDF5's C API with owned handles and exceptions.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

namespace tactus::io::hdf5 {

/// HDF5's own words for why a call failed. Readers and writers turn it into an Error that names their file.
class Hdf5Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Stops HDF5 from printing its error stack in this thread, and counts as progress. It comes before each
/// call.
void silence();
[[noreturn]] void throw_last_error();

template <class Result, class... Parameters, class... Args>
Result call(Result (*function)(Parameters...), Args&&... args) {
  silence();
  const Result result = function(std::forward<Args>(args)...);
  if (result < 0) throw_last_error();
  return result;
}

/// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  /// Closing writes what is cached, which can fail; the destructor cannot report that.
  void close();

 private:
  hid_t id_ = H5I_INVALID_HID;
};

template <class Function, class... Args>
Handle make(Function* function, Args&&... args) {
  return Handle(call(function, std::forward<Args>(args)...));
}

/// Only a reader's process may call this. See receiver.hpp.
Handle open_file_read_only(const std::filesystem::path& path);
/// Replaces the file at `path`.
Handle create_file(const std::filesystem::path& path);

/// Returns the type of C strings of any length.
Handle text_type();

/// Rows of a dataset, which count along its first dimension, as the two dataspaces of a read or write.
struct RowSelection {
  RowSelection(hid_t dataset, hsize_t first, hsize_t count);
  Handle in_file;
  Handle in_memory;
};

}  // namespace tactus::io::hdf5
