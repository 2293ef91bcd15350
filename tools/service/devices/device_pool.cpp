#include "tools/service/devices/device_pool.hpp"

#include <algorithm>

#include "io/fail.hpp"

namespace tactus::service {
namespace {

/// Names everything that a frame's cost and memory, and the set-up of an X-ray scan, depend on.
std::string kind_of(const protocols::Protocol& protocol, const io::ScanDescription& scan,
                    const io::Frame& frame) {
  std::string kind = fmt::format("{} {} {}", scan.matrix_x, scan.matrix_y, scan.slices);
  for (const char* setting : {"overrun", "split", "links"}) kind += " " + protocol.settings.text(setting);
  if (const auto* readouts = std::get_if<io::KspaceFrame>(&frame)) {
    const Kspace& kspace = readouts->kspace;
    kind += fmt::format(" {} {} {} {}", scan.cartesian.has_value(), kspace.coils, kspace.readouts(),
                        kspace.samples_per_readout);
  } else {
    const io::DetectorDescription& detector = *scan.detector;
    kind += fmt::format(" {} {} {} {} {} {} {} {} {}", std::get<io::DetectorFrame>(frame).counts.index(),
                        detector.full_scale, detector.shown_inverted,
                        fmt::join(detector.pixel_spacing_mm, " "), fmt::underlying(detector.meaning.values),
                        detector.meaning.is_subtracted, detector.meaning.has_assumed_decades,
                        detector.meaning.is_transmission, fmt::join(detector.window, " "));
  }
  kind += protocol.sources.revision() + " " + protocol.name;
  for (const std::string& file : protocol.files()) kind += protocols::revision_of(file);
  for (const protocols::ProtocolStage& stage : protocol.stages) {
    kind += fmt::format(" {}", stage.kind.name);
    for (const std::string& name : stage.settings.names())
      kind += fmt::format(" {}", stage.settings.text(name));
  }
  return kind;
}

std::function<void(protocols::ScanMemory&)> standby_for(sched::Scheduler& scheduler,
                                                        const protocols::Protocol& protocol,
                                                        const io::ScanDescription& scan,
                                                        const io::Frame& frame) {
  if (!scan.detector || protocol.overrun() == sched::Overrun::kWait) return {};
  const bool has_floats =
      std::holds_alternative<std::vector<float>>(std::get<io::DetectorFrame>(frame).counts);
  return [=, &scheduler](protocols::ScanMemory& memory) {
    const std::size_t pixels = Extent{scan.matrix_x, scan.matrix_y}.area();
    io::DetectorFrame blank;
    blank.counts = has_floats ? io::Counts(std::vector<float>(pixels)) : std::vector<std::uint16_t>(pixels);
    memory.stand_by(scheduler, protocol, scan, blank, DevicePool::kTiming);
  };
}

sched::SchedulerOptions for_many_scans(sched::SchedulerOptions options) {
  options.expects_many_scans = true;
  return options;
}

}  // namespace

DevicePool::DevicePool(const std::vector<Device>& devices, const sched::SchedulerOptions& options,
                       std::size_t kept_leases, std::optional<sched::Duration> stall_limit)
    : scheduler_(devices, for_many_scans(options)), kept_leases_(kept_leases) {
  for (const Device& device : devices) {
    probes_.push_back(std::make_unique<DeviceProbe>(scheduler_, static_cast<int>(probes_.size()),
                                                    options.open_stream(device, Urgency::kNormal),
                                                    stall_limit));
    states_.push_back({describe(device), {}});
  }
}

std::vector<DevicePool::DeviceState> DevicePool::devices() const {
  const std::lock_guard lock(mutex_);
  return states_;
}

std::shared_ptr<DevicePool::Lease> DevicePool::lend(const protocols::Protocol& protocol,
                                                    const io::ScanDescription& scan,
                                                    const io::Frame& first_frame) {
  const std::string kind = kind_of(protocol, scan, first_frame);
  std::list<Lease> given_up;  // freed without the lock
  const std::lock_guard one_at_a_time(placing_);
  std::unique_lock lock(mutex_);
  const std::optional<double> split = protocol.settings.number("split");
  const protocols::Offer devices = offer(static_cast<int>(split.value_or(1)));
  std::optional<Lease> lease = take_lease_like(kind, devices, split.has_value());
  const bool is_alike = lease.has_value();
  if (!is_alike) {
    lock.unlock();  // the cost model may take a while
    lease = {kind, place_scan(devices, protocol, scan, first_frame)};
    lock.lock();
    make_room_for(*lease, given_up);
  }
  count_scans(lease->placement, 1);
  lock.unlock();

  std::shared_ptr<Lease> lent(
      new Lease(std::move(*lease)),
      [this, stand_by = standby_for(scheduler_, protocol, scan, first_frame)](Lease* returned) {
        take_back(std::move(*std::unique_ptr<Lease>(returned)), stand_by);
      });
  if (!lent->memory) lent->memory = std::make_shared<protocols::ScanMemory>(devices.devices, lent->placement);
  if (!is_alike) {
    lent->memory->standby = nullptr;
    lent->memory->costs.reset();
  }
  return lent;
}

protocols::Offer DevicePool::offer(int least_devices) const {
  protocols::Offer offer = protocols::Offer::all_of(scheduler_.devices());
  std::erase_if(offer.ranked, [&](int device) { return !states_[device].failure.empty(); });
  if (offer.ranked.empty()) throw Error(states_.front().failure);
  // A shared GPU is still faster than the CPU, and better than refusing a scan.
  const auto can_do_without = [&, healthy = offer.ranked](int device) {
    const auto stands_in = [&](int other) {
      return !states_[other].is_shared && offer.devices[other].is_gpu() == offer.devices[device].is_gpu();
    };
    return states_[device].is_shared && std::ranges::count_if(healthy, stands_in) >= least_devices;
  };
  std::erase_if(offer.ranked, can_do_without);
  const auto scans_on = [&](int device) { return states_[device].scans; };
  std::ranges::stable_sort(offer.ranked, {}, scans_on);
  offer.idle = static_cast<int>(std::ranges::count(offer.ranked, 0, scans_on));
  return offer;
}

/// It takes only one whose devices are no busier than those that a new one would get.
std::optional<DevicePool::Lease> DevicePool::take_lease_like(const std::string& kind,
                                                             const protocols::Offer& offer,
                                                             bool is_split_forced) {
  const auto like = std::find_if(idle_.begin(), idle_.end(), [&](const Lease& lease) {
    const std::vector<int> devices = lease.placement.devices();
    if (lease.kind != kind || devices.size() > offer.ranked.size()) return false;
    const bool needs_idle_devices = !is_split_forced && lease.placement.device_sets.front().size() > 1;
    const int most_scans = needs_idle_devices ? 0 : states_[offer.ranked[devices.size() - 1]].scans;
    return std::all_of(devices.begin(), devices.end(), [&](int device) {
      return std::ranges::count(offer.ranked, device) > 0 && states_[device].scans <= most_scans;
    });
  });
  if (like == idle_.end()) return std::nullopt;
  Lease lease = std::move(*like);
  idle_.erase(like);
  return lease;
}

void DevicePool::make_room_for(Lease& lease, std::list<Lease>& given_up) {
  for (const int device : lease.placement.devices()) {
    const auto is_here = [&](const Lease& other) {
      return std::ranges::count(other.placement.devices(), device) > 0;
    };
    const auto oldest = std::find_if(idle_.begin(), idle_.end(), is_here);
    const std::size_t leases = std::count_if(idle_.begin(), idle_.end(), is_here) + states_[device].scans;
    if (leases < kept_leases_ || oldest == idle_.end()) continue;
    if (oldest->placement == lease.placement) std::swap(lease.memory, oldest->memory);
    given_up.splice(given_up.end(), idle_, oldest);
  }
}

void DevicePool::count_scans(const protocols::Placement& placement, int change) {
  for (const int device : placement.devices()) states_[device].scans += change;
}

void DevicePool::take_back(Lease lease, const std::function<void(protocols::ScanMemory&)>& stand_by) {
  if (lease.memory) lease.memory->shrink();
  try {
    if (stand_by && lease.memory && lease.memory->costs) stand_by(*lease.memory);
  } catch (const std::exception&) {
    // The next scan sets itself up, and tells its client what is wrong.
  }
  const int device = lease.placement.device_sets.front().front();
  const sched::MemoryUse use = scheduler_.memory_use(device);
  std::list<Lease> given_up;  // freed without the lock
  const std::lock_guard lock(mutex_);
  count_scans(lease.placement, -1);
  if (lease.memory) idle_.push_back(std::move(lease));
  keep_idle_within(device, use.capacity_bytes - use.most_job_bytes, given_up);
}

void DevicePool::keep_idle_within(int device, std::size_t most_bytes, std::list<Lease>& given_up) {
  std::size_t bytes = 0;
  for (auto newer = idle_.end(); newer != idle_.begin();) {
    const auto lease = std::prev(newer);
    const std::size_t own =
        lease->placement.device_sets.front().front() == device ? lease->memory->held_bytes() : 0;
    if (bytes + own > most_bytes) {
      given_up.splice(given_up.end(), idle_, lease);
    } else {
      bytes += own;
      newer = lease;
    }
  }
}

std::vector<std::string> DevicePool::probe() {
  std::vector<std::string> failures;
  for (std::size_t device = 0; device < probes_.size(); ++device) {
    const DeviceProbe::Finding finding = probes_[device]->ask();
    const std::lock_guard lock(mutex_);
    last_work_ = std::max(last_work_, finding.last_work);
    DeviceState& state = states_[device];
    if (finding.failure.empty() || !state.failure.empty()) continue;
    state.failure = fmt::format("{} has failed ({})", state.name, finding.failure);
    failures.push_back(state.failure);
  }
  return failures;
}

sched::Time DevicePool::last_work() const {
  const std::lock_guard lock(mutex_);
  return last_work_;
}

std::vector<std::string> DevicePool::note_shared(const std::vector<bool>& are_shared) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (std::size_t device = 0; device < states_.size(); ++device) {
    DeviceState& state = states_[device];
    state.is_shared = are_shared[device];
    const bool has_conflict = state.is_shared && state.scans > 0;
    if (has_conflict && !has_conflict_[device]) names.push_back(state.name);
    has_conflict_[device] = has_conflict;
  }
  return names;
}

void DevicePool::check(const protocols::Placement& placement) const {
  const std::lock_guard lock(mutex_);
  for (const std::vector<int>& device_set : placement.device_sets) {
    for (const int device : device_set) {
      if (!states_[device].failure.empty()) throw Error(states_[device].failure);
    }
  }
}

}  // namespace tactus::service
