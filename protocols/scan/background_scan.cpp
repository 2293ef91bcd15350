#include "protocols/scan/background_scan.hpp"

#include <future>

#include "protocols/jobs/background_work.hpp"
#include "sched/frames/device_set.hpp"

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
      account_(scheduler, device_),
      announced_series_(announced_series(protocol, description, 1)),
      scan_(std::make_shared<DeviceGroup>(*stream_), uncut(std::move(protocol)), std::move(description),
            Timing::kOff, stream_) {
  account_.watch(*stream_);
}

const FrameSlot* BackgroundScan::process(const io::Frame& frame) {
  const auto set_up = [&](const std::function<void()>& work) {
    account_.judge_growth(scan_.series_count(), announced_series_);
    sched::run_set_up(scheduler_, {{device_, stream_.get()}},
                      {.scan_name = "replay", .work = work, .stop = stop_});
  };
  // On a thread that ends, with its OpenMP team.
  const auto load = [&] { return scan_.load(frame, slot_, nullptr, set_up); };
  if (!std::async(std::launch::async, load).get()) return nullptr;
  sched::TaskGraph graph{.name = "replay", .device = device_};
  graph.add({.name = "frame",
             .run = [&](sched::TaskContext& /*context*/) { scan_.run_yielding(slot_); },
             .kind = sched::TaskKind::kYielding,
             .stream = stream_.get()});
  run_all(scheduler_, {std::move(graph)}, {stop_});
  return &slot_;
}

}  // namespace tactus::protocols
