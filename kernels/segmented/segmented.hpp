#pragma once

#include <vector>

#include "kernels/map.hpp"
#include "kernels/segmented/device_group.hpp"
#include "kernels/segmented/split.hpp"

namespace tactus {

/// Owns an array whose segments lie on the devices of a group, which must outlive it. Starts as zeros.
template <class T>
class Segmented {
 public:
  Segmented(DeviceGroup& group, const Split& split) : group_(&group), split_(split) {
    for (const int rank : group.ranks()) buffers_.emplace_back(group.stream(rank), segment(rank).held.size());
  }

  /// Clones of the values. Waits for the devices.
  Segmented(DeviceGroup& group, const std::vector<T>& values)
      : group_(&group), split_(Split::cloned(static_cast<int>(values.size()))) {
    for (const int rank : group.ranks()) buffers_.emplace_back(group.stream(rank), values);
  }

  DeviceGroup& group() const { return *group_; }
  const Split& split() const { return split_; }
  int size() const { return split_.count(); }
  Segment segment(int rank) const { return split_.segment(rank, group_->size()); }

  /// A device's first own element. The overlap lies before it, and behind the last.
  T* operator[](int rank) const { return at(rank, segment(rank).owned.begin); }
  /// Where a device holds the element with that index in the whole array.
  T* at(int rank, int index) const { return buffers_[rank].data() + (index - segment(rank).held.begin); }

 private:
  DeviceGroup* group_;
  Split split_;
  std::vector<Buffer<T>> buffers_;
};

/// Calls the kernel `kernel_for(rank)` for each element that this device owns, counted from its first.
template <class T, class KernelFor>
void map(const Segmented<T>& array, int rank, const KernelFor& kernel_for) {
  map(array.group().stream(rank), array.segment(rank).owned.size(), kernel_for(rank));
}

/// Runs a kernel over every device's segment.
template <class T, class KernelFor>
void map(const Segmented<T>& array, const KernelFor& kernel_for) {
  for (const int rank : array.group().ranks()) map(array, rank, kernel_for);
}

}  // namespace tactus
