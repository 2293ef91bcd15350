#include "tools/service/devices/health_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "io/formats/hdf5/process/reader_launcher.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;

/// Times are counted in these, so that a process that was stopped for a while is not taken for stuck.
constexpr sched::Duration kWatchInterval = 250ms;

/// Returns the failure of one of the scan's devices, if any. A scan that has none yet needs just one that
/// works.
std::string device_failure_of(ScanRecord& scan, const std::vector<DevicePool::DeviceState>& devices) {
  for (const int device : scan.with_facts([](const ScanFacts& facts) { return facts.devices; })) {
    if (!devices[device].failure.empty()) return devices[device].failure;
  }
  const auto works = [](const DevicePool::DeviceState& device) { return device.failure.empty(); };
  return std::ranges::any_of(devices, works) ? "" : devices.front().failure;
}

std::string standstill_text(sched::Duration time) {
  return fmt::format("a scan has made no progress within the service for {:g} s", sched::to_ms(time) / 1000);
}

}  // namespace

HealthWatch::Client::Client(HealthWatch& watch, io::ClientConnection& link) : watch_(watch), link_(link) {
  const std::lock_guard lock(watch_.mutex_);
  watch_.clients_.push_back(this);
}

HealthWatch::Client::~Client() {
  const std::lock_guard lock(watch_.mutex_);
  std::erase(watch_.clients_, this);
}

void HealthWatch::Client::set_scan(std::shared_ptr<ScanRecord> scan) {
  const std::lock_guard lock(watch_.mutex_);
  scan_.swap(scan);
  on_failed_device_for_ = {};
}

HealthWatch::HealthWatch(DevicePool& device_pool, ScanRegistry& registry, const HealthLimits& limits,
                         NoteFailure note_failure)
    : device_pool_(device_pool),
      registry_(registry),
      limits_(limits),
      note_failure_(std::move(note_failure)),
      has_failed_(device_pool.devices().size()),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

bool HealthWatch::are_frames_moving() const {
  const std::lock_guard lock(mutex_);
  return !is_held_up_ && sched::Clock::now() - last_look_ < 5s;
}

std::string HealthWatch::damage() const {
  const std::lock_guard lock(mutex_);
  return damage_;
}

bool HealthWatch::has_running_scans() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(clients_,
                             [](const Client* client) { return client->scan_ && !client->is_given_up_; });
}

void HealthWatch::give_up_scans(const Ending& ending) {
  GivenUp scans;
  {
    const std::lock_guard lock(mutex_);
    for (Client* client : clients_) {
      if (client->scan_) give_up(*client, ending, scans);
    }
  }
  close(scans);
}

void HealthWatch::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  while (!sleep.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
    registry_.probe_devices();
    const std::vector<DevicePool::DeviceState> devices = device_pool_.devices();
    look_at_clients(devices);
    look_at_devices(devices);
  }
}

void HealthWatch::look_at_devices(const std::vector<DevicePool::DeviceState>& devices) {
  for (int device = 0; device < std::ssize(devices); ++device) {
    const std::string& failure = devices[device].failure;
    if (failure.empty() || has_failed_[device]) continue;
    has_failed_[device] = true;
    {
      const std::lock_guard lock(mutex_);
      if (damage_.empty()) damage_ = failure;
    }
    note_failure_(device, failure);
  }
}

void HealthWatch::look_at_clients(const std::vector<DevicePool::DeviceState>& devices) {
  constexpr sched::Duration kTimeToEndByItself = 1s;
  // A scan may wait for its own long frame, for other scans or for its job, all of which keep a device busy.
  const sched::Time last_work = device_pool_.last_work();
  const bool is_device_busy = std::exchange(last_work_, last_work) != last_work;

  GivenUp scans;
  std::unique_lock lock(mutex_);
  const bool was_held_up = std::exchange(is_held_up_, false);
  for (Client* client : clients_) {
    if (client->is_given_up_) continue;
    const std::string failure = client->scan_ ? device_failure_of(*client->scan_, devices) : "";
    const sched::Duration held_for = follow(*client, is_device_busy);
    if (!failure.empty()) {
      client->on_failed_device_for_ += kWatchInterval;
      if (client->on_failed_device_for_ > kTimeToEndByItself) give_up(*client, {failure}, scans);
    } else if (held_for >= limits_.scan_loss) {
      if (damage_.empty()) damage_ = standstill_text(limits_.scan_loss);
      give_up(*client, {standstill_text(limits_.scan_loss)}, scans);
    } else {
      is_held_up_ |= held_for >= limits_.scan_stall;
    }
  }
  if (damage_.empty() && !io::hdf5::can_launch_readers())
    damage_ = "the process that reads HDF5 files has ended";
  last_look_ = sched::Clock::now();
  const bool is_held_up = is_held_up_;
  const std::string trouble = is_held_up ? standstill_text(limits_.scan_stall) : damage_;
  lock.unlock();

  registry_.set_trouble(trouble);
  if (is_held_up && !was_held_up) registry_.raise_alarm(AlarmKind::kDevice, {}, trouble);
  close(scans);
}

sched::Duration HealthWatch::follow(Client& client, bool is_excused) {
  const ScanActivity::Flow flow = client.scan_ ? client.scan_->activity().flow() : ScanActivity::Flow{};
  if (flow.has_pending_frames && !flow.awaits_reader) client.link_.note_progress();
  const std::uint64_t steps = client.steps_;
  const bool has_stepped = std::exchange(client.seen_steps_, steps) != steps;
  const bool has_moved = std::exchange(client.seen_frames_, flow.ended_frames) != flow.ended_frames;
  const auto count = [&](sched::Duration& time, bool is_held) {
    time = is_held && !has_moved && !is_excused && !flow.awaits_reader ? time + kWatchInterval : 0s;
    return time;
  };
  return std::max(count(client.step_held_for_, steps % 2 == 1 && !has_stepped),
                  count(client.frames_held_for_, flow.has_pending_frames));
}

void HealthWatch::give_up(Client& client, const Ending& ending, GivenUp& scans) {
  if (client.is_given_up_.exchange(true)) return;
  client.link_.end_with("ERROR " + ending.error);
  if (client.scan_) scans.emplace_back(client.scan_, ending);
}

void HealthWatch::close(const GivenUp& scans) {
  for (const auto& [scan, ending] : scans)
    registry_.close(scan, scan->settle_ending().value_or(ending), 200ms);
}

}  // namespace tactus::service
