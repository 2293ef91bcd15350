// Lists of records or texts in a file that others may have written.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/hdf5/global_heap.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/limits.hpp"

namespace tactus::io::hdf5 {

/// Hands out a list's rows in turn, and reads them in blocks. Throws an Hdf5Error.
template <class Row>
class Rows {
 public:
  /// `type` describes a Row.
  Rows(hid_t group, std::string name, Handle type)
      : name_(std::move(name)), dataset_(open_dataset(group, name_)), type_(std::move(type)) {
    const std::vector<hsize_t> sizes = dimensions(dataset_);
    if (sizes.size() != 1) throw Hdf5Error(fmt::format("{:?} is not a list", name_));
    size_ = sizes.front();
    check_members_fit(make(H5Dget_type, dataset_));
  }

  hid_t dataset() const { return dataset_; }
  hsize_t size() const { return size_; }
  hsize_t position() const { return position_; }
  bool is_at_end() const { return position_ == size_; }

  Row next() {
    constexpr hsize_t kBlock = 512;
    if (is_at_end()) throw Hdf5Error(fmt::format("{:?} is too short", name_));
    if (position_ % kBlock == 0) {
      block_.assign(std::min(kBlock, size_ - position_), {});
      const RowSelection rows(dataset_, position_, block_.size());
      call(H5Dread, dataset_, type_, rows.in_memory, rows.in_file, H5P_DEFAULT, block_.data());
    }
    return block_[position_++ % kBlock];
  }

 private:
  std::string name_;
  Handle dataset_;
  Handle type_;
  hsize_t size_ = 0;
  hsize_t position_ = 0;
  std::vector<Row> block_;
};

class TextRows {
 public:
  TextRows(hid_t group, const std::string& name)
      : rows_(group, name, heap_reference_type()), heap_(rows_.dataset()) {}

  /// The text lasts until the next call.
  std::string_view next() {
    const HeapReference reference = rows_.next();
    if (reference.elements > kMaxHeaderBytes) throw Hdf5Error("a text is implausibly long");
    const std::span<const std::byte> bytes = heap_.read(reference, 1);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

 private:
  Rows<HeapReference> rows_;
  GlobalHeap heap_;
};

}  // namespace tactus::io::hdf5
