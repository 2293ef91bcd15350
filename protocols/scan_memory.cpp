#include "protocols/scan_memory.hpp"

namespace tactus::protocols {

ScanMemory::ScanMemory(const std::vector<Device>& devices, const Placement& placement) {
  for (const std::vector<int>& site : placement.sites) {
    std::vector<Device> members(site.size());
    std::transform(site.begin(), site.end(), members.begin(), [&](int index) { return devices.at(index); });
    const auto group = std::make_shared<DeviceGroup>(members, placement.links, Urgency::kUrgent);
    sched::Site stations;
    for (const int rank : group->ranks()) stations.push_back({site[rank], &group->stream(rank)});
    sites.push_back({group, Stream::open(members.front(), Urgency::kUrgent), stations});
  }
}

std::size_t ScanMemory::held_bytes() const {
  const auto held_by = [](const Stream& stream) { return stream.held_bytes() + stream.held_host_bytes(); };
  std::size_t bytes = early_uploads ? held_by(*early_uploads) : 0;
  for (const Site& site : sites) {
    bytes += held_by(*site.uploads);
    for (const sched::Station& station : site.stations) bytes += held_by(*station.stream);
  }
  return bytes;
}

void ScanMemory::shrink() {
  for (Site& site : sites) site.slots.resize(kMostWorkingSlots);
}

void ScanMemory::stand_by(sched::Scheduler& scheduler, const Protocol& protocol,
                          const io::ScanDescription& scan, const io::DetectorFrame& any_image,
                          Timing timing) {
  Site& site = sites.front();
  auto ready = std::make_unique<Scan>(site.group, protocol, scan, timing, site.uploads);
  sched::run_set_up(scheduler, site.stations,
                    {"the next scan", [&] { ready->load(any_image, site.slots.at(0)); }});
  standby = std::move(ready);
}

}  // namespace tactus::protocols
