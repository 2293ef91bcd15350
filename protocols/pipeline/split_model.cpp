#include "protocols/pipeline/split_model.hpp"

#include "kernels/segmented/link_costs.hpp"
#include "protocols/scan/scan.hpp"

namespace tactus::protocols {

double measure_latency_ms(const Workload& workload, const std::shared_ptr<DeviceGroup>& group, int runs) {
  Protocol uncut = workload.protocol;
  uncut.set("overrun", "wait");
  Scan scan(group, uncut, workload.scan);
  FrameSlot slot;
  for (const io::Frame& frame : workload.frames) scan.load(frame, slot);
  const double ms = median_ms(runs, [&] {
    scan.start(slot);
    slot.done->wait();
  });
  group->synchronize();
  return ms;
}

Share measure_share(const Workload& workload, const Device& device, int split, int side_by_side, int runs) {
  const auto group =
      std::make_shared<DeviceGroup>(std::vector(split, device), Links::kBest, Urgency::kUrgent);
  group->rehearse(side_by_side);
  const double ms = measure_latency_ms(workload, group, runs);
  return {ms, group->traffic()};
}

Share measure_first_share(const Workload& workload, const std::vector<Device>& devices, int runs) {
  const auto side_by_side = static_cast<int>(std::ranges::count(devices, devices.front()));
  return measure_share(workload, devices.front(), static_cast<int>(devices.size()), side_by_side, runs);
}

int choose_split(int most_devices, const std::function<double(int split)>& latency_ms) {
  constexpr double kWorthwhile = 0.9;
  int split = 1;
  for (double ms = most_devices > 1 ? latency_ms(1) : 0; split < most_devices; ++split) {
    const double next_ms = latency_ms(split + 1);
    if (next_ms > kWorthwhile * ms) break;
    ms = next_ms;
  }
  return split;
}

}  // namespace tactus::protocols
