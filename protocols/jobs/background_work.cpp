#include "protocols/jobs/background_work.hpp"

#include <algorithm>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::protocols {

std::vector<DeviceShare> share_out(const sched::Scheduler& scheduler, int slices) {
  constexpr int kLeastSlices = 16;  // fewer are not worth reading all views
  const std::vector<Device>& devices = scheduler.devices();
  const bool has_gpu = std::ranges::any_of(devices, &Device::is_gpu);
  std::vector<DeviceShare> shares;
  for (int device = 0; device < std::ssize(devices) && std::ssize(shares) < divide_up(slices, kLeastSlices);
       ++device) {
    if (devices[device].is_gpu() == has_gpu) shares.push_back({device, {}});
  }
  const int count = static_cast<int>(shares.size());
  for (int index = 0; index < count; ++index) shares[index].slices = share_of(slices, index, count);
  return shares;
}

void run_all(sched::Scheduler& scheduler, std::vector<sched::TaskGraph> graphs, const JobWatch& watch,
             double from, double to) {
  if (watch.stop.stop_requested()) throw sched::Cancelled();
  std::vector<sched::Job> jobs;
  const auto cancel_all = [&] {
    for (const sched::Job& job : jobs) job.cancel();
  };
  const ScopeExit end_all([&] {  // their tasks refer to the caller's data
    cancel_all();
    for (const sched::Job& job : jobs) job.wait();
  });
  jobs.reserve(graphs.size());
  for (sched::TaskGraph& graph : graphs) jobs.push_back(scheduler.submit(std::move(graph)));
  const std::stop_callback on_stop(watch.stop, cancel_all);
  for (const sched::Job& awaited : jobs) {
    for (bool has_ended = false; !has_ended;) {
      has_ended = awaited.wait_for(std::chrono::milliseconds(50));
      double share = 0;
      for (const sched::Job& job : jobs) {
        const sched::JobStatus status = job.status();
        if (status.state == sched::JobState::kFailed || status.state == sched::JobState::kCancelled)
          job.get();
        share += status.progress / jobs.size();
      }
      if (watch.report) watch.report(from + (to - from) * share, jobs.front().status().device);
    }
  }
}

}  // namespace tactus::protocols
