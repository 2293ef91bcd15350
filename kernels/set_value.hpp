#pragma once

#include "kernels/portable.hpp"

namespace tactus {

/// Brings a few numbers to the device as a kernel's argument, so that the host need not keep them.
template <class T>
struct SetValue {
  T value;
  T* target;

  TACTUS_PORTABLE void operator()(int /*index*/) const { *target = value; }
};

}  // namespace tactus
