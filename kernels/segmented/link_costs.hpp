#pragma once

#include <functional>

#include "kernels/segmented/device_group.hpp"

namespace tactus {

/// What exchanges between the devices of one group take.
struct LinkCosts {
  struct Line {
    double round_ms = 0;
    double ms_per_byte = 0;

    double ms_for(const Traffic::Kind& traffic) const {
      return round_ms * traffic.rounds + ms_per_byte * static_cast<double>(traffic.bytes);
    }
  };
  Line transfer;
  Line reduction;

  double ms_for(const Traffic& traffic) const {
    return transfer.ms_for(traffic.transfers) + reduction.ms_for(traffic.reductions);
  }

  /// Returns the costs of the same rounds over links of another speed between that many devices.
  LinkCosts at_speed(double bytes_per_ms, int devices, bool are_peers) const;
};

/// Times both kinds of exchange between kernels, at two sizes.
LinkCosts measure_links(DeviceGroup& group);

/// Measures the speed of a large copy between two ranks, of which one may be kHost.
double measure_bytes_per_ms(DeviceGroup& group, int from_rank, int to_rank);

/// The median over some runs of work that waits for its end.
double median_ms(int runs, const std::function<void()>& work);

}  // namespace tactus
