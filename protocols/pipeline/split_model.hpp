// What a frame will take on several devices, after Schaa and Kaeli, "Performance prediction targeting
// multi-GPU execution" (2009): the measured time of the busiest device's share, plus the traffic over
// measured links.
#pragma once

#include <functional>
#include <vector>

#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// Frames to time a protocol with. The last is timed, and any before it are darks and flats.
struct Workload {
  Protocol protocol;
  io::ScanDescription scan;
  std::vector<io::Frame> frames;
};

/// Times a frame from page-locked memory until its image is in host memory.
double measure_latency_ms(const Workload& workload, const std::shared_ptr<DeviceGroup>& group, int runs);

struct Share {
  double ms;  ///< is the time with its upload and download, but without any exchange
  Traffic traffic;
};

/// Runs the first of `split` shares on one device, with the next few beside it if `side_by_side` is above 1.
Share measure_share(const Workload& workload, const Device& device, int split, int side_by_side, int runs);

/// Takes all devices to be like the first. One that is named several times does its shares side by side.
Share measure_first_share(const Workload& workload, const std::vector<Device>& devices, int runs);

/// Each further device has to gain a tenth, since it is taken from other scans and from jobs.
int choose_split(int most_devices, const std::function<double(int split)>& latency_ms);

}  // namespace tactus::protocols
