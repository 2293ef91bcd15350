// All values of a dataset, from a reader's process to the program, a slab at a time.
#pragma once

#include <cstddef>
#include <span>

#include "io/formats/hdf5/process/receiver.hpp"

namespace tactus::io::hdf5 {

void put_dataset(ItemSender& out, hid_t dataset, hid_t type);

/// Appends to `values`, a vector or a string, until it has `count` of them.
template <class Values>
void take_dataset(ItemReceiver& in, std::size_t count, Values& values) {
  values.reserve(count);
  while (values.size() < count) {
    const auto slab = in.take_array<typename Values::value_type>();
    in.require(slab.size() <= count - values.size());
    values.insert(values.end(), slab.data(), slab.data() + slab.size());
  }
}

}  // namespace tactus::io::hdf5
