// The two ways in which data pass between devices. Both come after all earlier work of the group and before
// all later work, and go through the staging memory where devices are no peers. collectives.hpp builds on
// them.
#pragma once

#include <span>

#include "kernels/segmented/device_group.hpp"

namespace tactus {

/// This stands for the host in place of a rank.
inline constexpr int kHost = -1;

struct Transfer {
  int to_rank;
  void* to;
  int from_rank;
  const void* from;
  std::size_t bytes;
};

/// No transfer may write what another reads. Copies within a device, or to and from the host, need no other
/// device, and do not wait for one.
void transfer(DeviceGroup& group, std::span<const Transfer> transfers);

/// Combines one array from each device, into that of `root` or else into all.
void combine(DeviceGroup& group, std::span<float* const> clones, int count, Operation operation,
             std::optional<int> root);

}  // namespace tactus
