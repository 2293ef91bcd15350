#include "tools/service/scans/scan_registry.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/fail.hpp"
#include "tools/service/devices/timeline.hpp"

namespace tactus::service {
namespace {

constexpr std::size_t kKeptScans = 100;
constexpr std::size_t kKeptImages = 8;
constexpr std::size_t kKeptAlarms = 100;

constexpr std::array kAlarmKindNames{"recording", "device", "export", "disk"};

bool is_early_failure(const Json& scan) {
  const Json& frames = scan.at("frames");
  return scan.at("state") == "failed" && frames.at("on_time") == 0 && frames.at("late") == 0;
}

Json describe_devices(DevicePool& pool, bool with_timelines) {
  Json list = Json::array();
  for (const auto& [name, failure, scans, is_shared] : pool.devices()) {
    const int index = static_cast<int>(list.size());
    const Timeline timeline(pool.scheduler(), index);
    const sched::MemoryUse memory = pool.scheduler().memory_use(index);
    list.push_back(
        {{"index", index},
         {"name", name},
         {"healthy", failure.empty()},
         {"error", failure.empty() ? Json() : Json(failure)},
         {"scans", scans},
         {"shared", is_shared},
         {"load", {{"frames", timeline.frame_load()}, {"jobs", timeline.job_load()}}},
         {"memory_bytes",
          {{"scans", memory.scan_bytes}, {"jobs", memory.job_bytes}, {"capacity", memory.capacity_bytes}}}});
    if (with_timelines) list.back()["timeline"] = timeline.to_json();
  }
  return list;
}

void write_devices(const Json& all, MetricsText& metrics) {
  metrics.family("device_healthy", "gauge", "Whether a device works.");
  for (const Json& device : all)
    metrics.sample(device["healthy"] == true ? 1 : 0,
                   fmt::format(R"(device="{}")", device["index"].get<int>()));
  const auto write_members = [&](const char* member, const char* label) {
    for (const Json& device : all) {
      for (const auto& item : device[member].items()) {
        metrics.sample(item.value().get<double>(),
                       fmt::format(R"(device="{}",{}="{}")", device["index"].get<int>(), label, item.key()));
      }
    }
  };
  metrics.family("device_load_ratio", "gauge", "The share of the last 3 s that frames and jobs have had.");
  write_members("load", "work");
  metrics.family("device_memory_bytes", "gauge", "What scans and jobs have reserved, and the capacity.");
  write_members("memory_bytes", "kind");
}

}  // namespace

ScanRegistry::ScanRegistry(DevicePool& device_pool, const Log& log, const Config& config,
                           std::function<void(MetricsText&)> write_more)
    : device_pool_(device_pool),
      log_(log),
      limits_(config.limits),
      write_more_(std::move(write_more)),
      history_([this](const std::string& text) { raise_alarm(AlarmKind::kDisk, {}, text); }) {
  std::multimap<std::string, std::pair<ScanId, bool>> by_end;
  const auto restore_scan = [&](ScanId id, const Json& stored) {
    by_end.emplace(stored.at("scan").at("ended"), std::pair(id, is_early_failure(stored.at("scan"))));
    records_[id] = std::make_shared<ScanRecord>(id, stored);
  };
  history_.open(config, restore_scan,
                [&](std::int64_t number, const Json& alarm) { list_alarm(number, alarm); });
  const std::lock_guard lock(mutex_);
  for (const auto& [ended, scan] : by_end) list_as_ended(scan.first, scan.second);
}

std::shared_ptr<ScanRecord> ScanRegistry::open(ScanFacts facts) {
  const std::lock_guard one_at_a_time(opening_);
  if (!make_room()) {
    const std::string cause =
        fmt::format("the limit of {} scans at once is reached; try again when one has ended", limits_.scans);
    list_refused(std::move(facts), cause);
    throw Error(cause);
  }
  const std::string transport = facts.transport;
  auto record = std::make_shared<ScanRecord>(history_.next_scan_id(), std::move(facts));
  log_.info("scan_started", {{"scan", record->id()}, {"transport", transport}});
  history_.save_regularly(HistoryStore::scan_file(record->id()), [record] { return record->to_stored(); });
  const std::lock_guard lock(mutex_);
  running_[record->id()] = record;
  return records_[record->id()] = record;
}

void ScanRegistry::list_refused(ScanFacts facts, const std::string& cause) {
  const auto record = std::make_shared<ScanRecord>(history_.next_scan_id(), std::move(facts));
  record->settle_ending();
  end(record, {cause, FailureKind::kRefused});
}

bool ScanRegistry::make_room() {
  Records scans = copy_of(running_);
  // A scan that has been asked to end has given up its place already.
  std::erase_if(scans, [](const auto& scan) { return scan.second->asked_ending().has_value(); });
  if (std::ssize(scans) < limits_.scans) return true;
  std::multimap<sched::Duration, std::shared_ptr<ScanRecord>, std::greater<>> stalled;
  for (const auto& [id, scan] : scans) {
    if (const auto silence = scan->stalled_for(std::chrono::seconds(limits_.stall_seconds)))
      stalled.emplace(*silence, scan);
  }
  if (stalled.empty()) return false;
  stalled.begin()->second->ask_to_end(
      {fmt::format("the scan has stalled, and has given way to a new one at the limit of {} scans at once",
                   limits_.scans),
       FailureKind::kStalled});
  return true;
}

void ScanRegistry::close(const std::shared_ptr<ScanRecord>& record, const Ending& ending,
                         sched::Duration patience) {
  if (record->with_facts([](ScanFacts& facts) { return std::exchange(facts.is_closed, true); })) return;
  const std::map<std::string, double> figures = record->tally().statistics().counts;
  const auto count = [&](const char* name) { return static_cast<std::int64_t>(figures.at(name)); };
  if (!ending.error.empty()) log_.warning("scan_failed", {{"scan", record->id()}, {"cause", ending.error}});
  log_.info("scan_ended", {{"scan", record->id()},
                           {"on_time", count("on_time")},
                           {"late", count("late")},
                           {"dropped", count("dropped")}});
  end(record, ending);
  history_.await(HistoryStore::scan_file(record->id()), patience);
}

void ScanRegistry::end(const std::shared_ptr<ScanRecord>& record, const Ending& ending) {
  const std::lock_guard lock(mutex_);
  record->outputs().return_loans();
  record->with_facts([&](ScanFacts& facts) {
    facts.ended = std::chrono::system_clock::now();
    facts.ending = ending;
  });
  ++(ending.error.empty() ? finished_ : failed_);
  records_[record->id()] = record;
  running_.erase(record->id());
  history_.save(HistoryStore::scan_file(record->id()), [record] { return record->to_stored(); });
  list_as_ended(record->id(), !ending.error.empty() && !record->outputs().has_images());
}

void ScanRegistry::store_again(const std::shared_ptr<ScanRecord>& record) {
  const std::lock_guard lock(mutex_);
  if (records_.contains(record->id()) && !running_.contains(record->id()))
    history_.save(HistoryStore::scan_file(record->id()), [record] { return record->to_stored(); });
}

void ScanRegistry::list_as_ended(ScanId id, bool has_failed_early) {
  std::deque<ScanId>& list = has_failed_early ? failed_early_ : ended_;
  list.push_front(id);
  if (list.size() > kKeptImages) records_.at(list[kKeptImages])->outputs().drop_images();
  if (list.size() > kKeptScans) {
    history_.remove(HistoryStore::scan_file(list.back()));
    records_.erase(list.back());
    list.pop_back();
  }
}

void ScanRegistry::end_scan(ScanId id) {
  const auto record = find(id);
  if (!record || !record->ask_to_end({"an operator has ended the scan", FailureKind::kOperator}))
    io::fail("scan {} is not running", id);
}

void ScanRegistry::raise_alarm(AlarmKind kind, std::optional<ScanId> scan, const std::string& text) {
  const char* name = kAlarmKindNames[static_cast<int>(kind)];
  log_.error("alarm", {{"kind", name}, {"text", text}});
  const std::lock_guard lock(mutex_);
  ++alarms_by_kind_[static_cast<int>(kind)];
  const std::int64_t number = history_.next_alarm_number();
  list_alarm(number, {{"time", time_text(std::chrono::system_clock::now())},
                      {"kind", name},
                      {"scan", scan ? Json(*scan) : Json()},
                      {"text", text}});
  history_.save(HistoryStore::alarm_file(number), [json = alarms_.at(number)] { return *json; });
}

void ScanRegistry::list_alarm(std::int64_t number, const Json& alarm) {
  alarms_[number] = std::make_shared<const Json>(alarm);
  if (alarms_.size() <= kKeptAlarms) return;
  history_.remove(HistoryStore::alarm_file(alarms_.begin()->first));
  alarms_.erase(alarms_.begin());
}

void ScanRegistry::probe_devices() {
  for (const std::string& failure : device_pool_.probe()) raise_alarm(AlarmKind::kDevice, {}, failure);
}

void ScanRegistry::note_shared_devices(const std::vector<bool>& are_shared) {
  for (const std::string& name : device_pool_.note_shared(are_shared))
    raise_alarm(AlarmKind::kDevice, {}, "another program is using " + name + ", so frames on it may be late");
}

std::size_t ScanRegistry::running_scans() const {
  const std::lock_guard lock(mutex_);
  return running_.size();
}

std::shared_ptr<ScanRecord> ScanRegistry::find(ScanId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : found->second;
}

ScanRegistry::Records ScanRegistry::copy_of(const Records& records) const {
  const std::lock_guard lock(mutex_);
  return records;
}

Json ScanRegistry::scans() const {
  Json list = Json::array();
  for (const auto& [id, record] : copy_of(records_)) list.push_back(record->to_json());
  return list;
}

Json ScanRegistry::scan(ScanId id) const {
  const auto record = find(id);
  return record ? record->to_json() : Json();
}

std::optional<LatestImage> ScanRegistry::latest_image(ScanId id, const ImageChoice& choice) const {
  const auto record = find(id);
  if (!record) return std::nullopt;
  // Read in this order, the image of a scan that has ended is its last.
  const bool has_ended = record->with_facts([](const ScanFacts& facts) { return facts.ended.has_value(); });
  LatestImage image = record->outputs().latest(choice);
  image.has_scan_ended = has_ended;
  return image;
}

std::shared_ptr<const SeriesCurves> ScanRegistry::curves(ScanId id, std::optional<std::size_t> series) const {
  const auto record = find(id);
  if (!record) return nullptr;
  const auto history = std::make_shared<SeriesCurves>(record->outputs().curves(series));
  history->period = record->with_facts([](const ScanFacts& facts) { return facts.period; });
  return history;
}

Json ScanRegistry::history(ScanId id) const {
  const auto record = find(id);
  return record ? record->history_json() : Json();
}

std::shared_ptr<const FrameTrace> ScanRegistry::worst_frame(ScanId id) const {
  const auto record = find(id);
  const std::optional<tools::TimedFrame> worst = record ? record->tally().worst() : std::nullopt;
  if (!worst) return nullptr;
  auto [trace, device] = record->with_facts(
      [](const ScanFacts& facts) { return std::pair(facts.worst_frame, facts.devices.front()); });
  if (trace && trace->is_final && trace->frame.end.number == worst->end.number) return trace;
  auto fresh = std::make_shared<const FrameTrace>(device_pool_.scheduler(), device, id, *worst);
  record->with_facts([&](ScanFacts& facts) { facts.worst_frame = fresh; });
  return fresh;
}

void ScanRegistry::trace_worst_frames() const {
  for (const auto& [id, record] : copy_of(records_)) worst_frame(id);
}

void ScanRegistry::change_settings(ScanId id, const io::mrd::Assignments& changes) {
  const auto record = find(id);
  if (!record) io::fail("there is no scan {}", id);
  record->ask_for_changes(changes);
}

Json ScanRegistry::overview() const {
  Json scans = Json::array();
  for (const auto& [id, record] : copy_of(running_)) scans.push_back(record->to_json(true));
  std::unique_lock lock(mutex_);
  const std::uint64_t ended = finished_ + failed_;
  lock.unlock();
  return {{"version", TACTUS_VERSION},
          {"started", time_text(started_)},
          {"scans", std::move(scans)},
          {"ended_scans", ended},
          {"devices", describe_devices(device_pool_, true)},
          {"alarms", alarms()}};
}

Json ScanRegistry::devices() const { return describe_devices(device_pool_, false); }

Json ScanRegistry::alarms() const {
  const std::lock_guard lock(mutex_);
  Json list = Json::array();
  for (const auto& [number, alarm] : alarms_) list.push_back(*alarm);
  return list;
}

std::string ScanRegistry::trouble() const {
  for (const DevicePool::DeviceState& device : device_pool_.devices()) {
    if (!device.failure.empty()) return device.failure;
  }
  const std::lock_guard lock(mutex_);
  return trouble_;
}

void ScanRegistry::set_trouble(const std::string& trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = trouble;
}

std::string ScanRegistry::metrics() const {
  MetricsText metrics;
  totals_.write(metrics);
  write_devices(devices(), metrics);
  write_more_(metrics);

  const std::lock_guard lock(mutex_);
  metrics.family("scans_running", "gauge", "Scans that have begun and not ended.").sample(running_.size());
  metrics.family("scans_total", "counter", "Scans that have ended.")
      .sample(finished_, R"(state="finished")")
      .sample(failed_, R"(state="failed")");
  metrics.family("alarms_total", "counter", "Alarms that were raised.");
  for (std::size_t kind = 0; kind < kAlarmKindNames.size(); ++kind)
    metrics.sample(alarms_by_kind_[kind], fmt::format(R"(kind="{}")", kAlarmKindNames[kind]));
  return metrics.text();
}

}  // namespace tactus::service
