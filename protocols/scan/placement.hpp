#pragma once

#include <vector>

#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// Which devices a scan runs on, as indices into the scheduler's.
struct Placement {
  /// Each set has the devices that share a frame, in rising order. Slices go to the device sets in turn.
  std::vector<std::vector<int>> device_sets = {{0}};
  Links links = Links::kBest;

  std::vector<int> devices() const;
  bool operator==(const Placement&) const = default;
};

/// The devices that a scan may have.
struct Offer {
  std::vector<Device> devices;  ///< the scheduler's
  std::vector<int> ranked;      ///< the usable ones, the least busy first
  int idle;                     ///< how many of those `split=auto` may take

  static Offer all_of(const std::vector<Device>& devices);
};

int first_gpu_or_cpu(const std::vector<Device>& devices);

Links links_of(const Protocol& protocol);

/// Slices get devices of their own first, since they need no traffic. Times some frames if `split` is `auto`
/// and there is a choice. Throws UsageError if the offer has too few devices.
Placement place_scan(const Offer& offer, const Protocol& protocol, const io::ScanDescription& scan,
                     const io::Frame& first_frame);

}  // namespace tactus::protocols
