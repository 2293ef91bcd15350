#include "protocols/scan/scan_memory.hpp"

#include "kernels/cpu/temporary_team.hpp"

namespace tactus::protocols {

ScanMemory::ScanMemory(const std::vector<Device>& devices, const Placement& placement, Urgency urgency) {
  for (const std::vector<int>& device_set : placement.device_sets) {
    std::vector<Device> members(device_set.size());
    std::transform(device_set.begin(), device_set.end(), members.begin(),
                   [&](int index) { return devices.at(index); });
    const auto group = std::make_shared<DeviceGroup>(members, placement.links, urgency);
    sched::DeviceSet device_streams;
    for (const int rank : group->ranks()) device_streams.push_back({device_set[rank], &group->stream(rank)});
    device_sets.push_back({group, Stream::open(members.front(), urgency), device_streams});
  }
}

std::size_t ScanMemory::held_bytes() const {
  const auto held_by = [](const Stream& stream) { return stream.held_bytes() + stream.held_host_bytes(); };
  std::size_t bytes = early_uploads ? held_by(*early_uploads) : 0;
  for (const DeviceSet& device_set : device_sets) {
    bytes += held_by(*device_set.uploads);
    for (const sched::DeviceStream& device_stream : device_set.device_streams)
      bytes += held_by(*device_stream.stream);
  }
  return bytes;
}

void ScanMemory::shrink() {
  for (DeviceSet& device_set : device_sets) device_set.slots.resize(kMostWorkingSlots);
}

void ScanMemory::stand_by(sched::Scheduler& scheduler, const Protocol& protocol,
                          const io::ScanDescription& scan, const io::DetectorFrame& any_image,
                          Timing timing) {
  const cpu::TemporaryTeam team;
  DeviceSet& device_set = device_sets.front();
  auto ready = std::make_unique<Scan>(device_set.group, protocol, scan, timing, device_set.uploads);
  sched::run_set_up(scheduler, device_set.device_streams,
                    {"the next scan", [&] { ready->load(any_image, device_set.slots.at(0)); }});
  standby = std::move(ready);
}

}  // namespace tactus::protocols
