#pragma once

#include "kernels/complex.hpp"
#include "kernels/segmented/segmented.hpp"

namespace tactus {

/// A stretch of a vector of which every device has a clone. It does not own the vector.
class ClonedSpan {
 public:
  ClonedSpan(const Segmented<Complex>& vector, int first, int size)
      : vector_(&vector), first_(first), size_(size) {}

  DeviceGroup& group() const { return vector_->group(); }
  int size() const { return size_; }
  Complex* operator[](int rank) const { return (*vector_)[rank] + first_; }

 private:
  const Segmented<Complex>* vector_;
  int first_;
  int size_;
};

/// Runs the kernel `kernel_for(rank)` on every device.
template <class Shape, class KernelFor>
void map_on_each(DeviceGroup& group, Shape shape, const KernelFor& kernel_for) {
  for (const int rank : group.ranks()) map(group.stream(rank), shape, kernel_for(rank));
}

}  // namespace tactus
