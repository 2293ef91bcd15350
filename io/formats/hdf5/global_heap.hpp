// Variable-length arrays, read without HDF5's help.
//
// Nearly all of a raw file is such arrays. HDF5 1.10 takes three times as long to read them, which is longer
// than a GPU takes to reconstruct them. Where a heap is damaged, it may also return wrong samples without an
// error. So H5Dread is asked only where the arrays lie, and they are checked and used in place from one read.
// The layout is that of the HDF5 File Format Specification, "Global Heap".
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "io/formats/hdf5/hdf5.hpp"
#include "io/system/input_file.hpp"

namespace tactus::io::hdf5 {

/// How a dataset stores a variable-length array or string.
#pragma pack(push, 4)
struct HeapReference {
  std::uint32_t elements;
  std::uint64_t collection_address;
  std::uint32_t object_index;
};
#pragma pack(pop)
static_assert(sizeof(HeapReference) == 16);

/// Read as this type, a variable-length array or string yields its HeapReference.
Handle heap_reference_type();

class GlobalHeap {
 public:
  struct Location {
    std::filesystem::path file;
    std::uint64_t base_address;
  };
  /// Finds the heap of the file that holds `dataset`.
  static Location location_of(hid_t dataset);

  /// The heap needs no HDF5 from here on, and trusts nothing in the file, so any process may use it.
  explicit GlobalHeap(const Location& location)
      : file_(location.file), base_address_(location.base_address) {}
  explicit GlobalHeap(hid_t dataset) : GlobalHeap(location_of(dataset)) {}

  /// Returns an array that is aligned to 8 bytes. The two latest results stay valid. Throws an Hdf5Error if
  /// the heap does not hold it.
  std::span<const std::byte> read(HeapReference reference, std::size_t element_bytes);

 private:
  struct Collection {
    std::uint64_t address = 0;
    std::size_t size_bytes = 0;
    std::vector<std::byte> buffer;  // never shrinks
  };
  const Collection& fetch(std::uint64_t address);
  void load(std::uint64_t address, Collection& collection);

  InputFile file_;
  std::uint64_t base_address_;
  std::array<Collection, 4> recent_;  // the latest first
};

}  // namespace tactus::io::hdf5
