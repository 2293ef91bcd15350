#include "tools/service/scans/warm_up.hpp"

#include "io/fail.hpp"
#include "io/frame_source.hpp"
#include "protocols/scan/scan_runner.hpp"
#include "tools/service/scans/scan_request.hpp"

namespace tactus::service {

void warm_up_scan(const WarmUp& warm_up, const Config& config, ProtocolCache& protocol_cache,
                  DevicePool& device_pool) {
  ScanRequest request(warm_up.configuration, config, protocol_cache, device_pool.scheduler(),
                      sched::Overrun::kDrop);
  // While the leases are held, the next one is of other devices.
  std::vector<std::shared_ptr<DevicePool::Lease>> leases;
  const auto place = [&](const protocols::Protocol& protocol, const io::ScanDescription& scan,
                         const io::Frame& frame) {
    leases.push_back(device_pool.lend(protocol, scan, frame));
    return protocols::ScanDestination{device_pool.scheduler(), leases.back()->options("the warm-up")};
  };
  for (std::size_t covered = 0; covered < device_pool.scheduler().devices().size();) {
    const auto source = io::open_frame_source(warm_up.sample, request.before_data().source_options());
    protocols::ScanRunner runner(*source, request, place);
    do {
      if (!runner.read())
        io::fail_in(warm_up.sample, "holds only darks and flats; give a sample with an image");
    } while (!io::gives_image(runner.frame()));
    runner.push(sched::Clock::now());
    runner.finish();
    covered += leases.back()->placement.devices().size();
  }
}

}  // namespace tactus::service
