#include "tools/service/scans/warm_up.hpp"

#include "io/fail.hpp"
#include "io/frame_source.hpp"
#include "tools/service/scans/scan_request.hpp"

namespace tactus::service {

void warm_up_scan(const WarmUp& warm_up, const Config& config, ProtocolCache& protocol_cache,
                  DevicePool& device_pool) {
  ScanRequest request(warm_up.configuration, config, protocol_cache, sched::Overrun::kDrop);
  const auto source = io::open_frame_source(warm_up.sample, request.before_data().source_options());
  io::Frame frame;
  do {
    if (!source->next(frame))
      io::fail_in(warm_up.sample, "holds only darks and flats; give a sample with an image");
  } while (!io::gives_image(frame));

  const io::ScanDescription& scan = source->description();
  const protocols::Protocol protocol = request.for_scan(scan, frame, device_pool.scheduler());
  const protocols::FrameReceiver nobody{
      [](const protocols::FrameSlot& /*image*/, const sched::FrameEnd& /*end*/) {},
      [](const sched::FrameEnd& /*end*/) {}};
  // While the benches are held, the next goes to other devices.
  std::vector<std::shared_ptr<DevicePool::Bench>> benches;
  for (std::size_t covered = 0; covered < device_pool.scheduler().devices().size();) {
    const auto bench = benches.emplace_back(device_pool.lend(protocol, scan, frame));
    covered += bench->placement.devices().size();
    protocols::LiveScan live(device_pool.scheduler(), protocol, scan, nobody, bench->options("the warm-up"));
    live.next_frame() = frame;
    live.push(sched::Clock::now());
    live.finish();
    bench->costs = live.costs();
  }
}

}  // namespace tactus::service
