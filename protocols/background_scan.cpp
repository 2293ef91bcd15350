#include "protocols/background_scan.hpp"

#include <future>

#include "protocols/slab_work.hpp"

namespace tactus::protocols {
namespace {

Protocol uncut(Protocol protocol) {
  protocol.set("overrun", "wait");
  return protocol;
}

}  // namespace

BackgroundScan::BackgroundScan(sched::Scheduler& scheduler, Protocol protocol,
                               io::ScanDescription description, std::stop_token stop)
    : scheduler_(scheduler),
      stop_(std::move(stop)),
      device_(share_out(scheduler, 1).front().device),
      stream_(Stream::open(scheduler.devices()[device_], Urgency::kBackground)),
      scan_(std::make_shared<DeviceGroup>(*stream_), uncut(std::move(protocol)), std::move(description),
            Timing::kOff, stream_) {}

const FrameSlot* BackgroundScan::process(const io::Frame& frame) {
  // On a thread that ends, with its OpenMP team.
  const bool gives_image = std::async(std::launch::async, [&] { return scan_.load(frame, slot_); }).get();
  if (const std::size_t bytes = stream_->held_bytes(); bytes > reserved_bytes_) {
    reserved_memory_.push_back(scheduler_.reserve_memory(device_, bytes - reserved_bytes_));
    reserved_bytes_ = bytes;
  }
  if (!gives_image) return nullptr;
  sched::TaskGraph graph{.name = "replay", .device = device_};
  graph.add({.name = "frame",
             .run = [&](sched::TaskContext& /*context*/) { scan_.run_yielding(slot_); },
             .kind = sched::TaskKind::kYielding,
             .stream = stream_.get()});
  run_all(scheduler_, {std::move(graph)}, {stop_});
  return &slot_;
}

}  // namespace tactus::protocols
