#include "tools/service/scan_board.hpp"

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/latency/timing_json.hpp"
#include "tools/service/timeline.hpp"

namespace tactus::service {
namespace {

constexpr std::size_t kKeptScans = 100;
constexpr std::size_t kKeptImages = 8;
constexpr std::size_t kKeptAlarms = 100;

const char* name_of(AlarmKind kind) {
  return std::array{"recording", "device", "export"}[static_cast<int>(kind)];
}

}  // namespace

std::shared_ptr<ScanRecord> ScanBoard::open(ScanFacts facts) {
  const std::lock_guard lock(mutex_);
  if (std::ssize(records_) - std::ssize(ended_) >= most_scans_)
    io::fail("the limit of {} scans at once is reached; try again when one has ended", most_scans_);
  ++opened_;
  log_.info("scan_started", {{"scan", opened_}, {"transport", facts.transport}});
  return records_[opened_] = std::make_shared<ScanRecord>(opened_, std::move(facts));
}

void ScanBoard::close(ScanRecord& record, const std::string& error) {
  const std::map<std::string, double> figures = record.tally().statistics().counts;
  const auto count = [&](const char* name) { return static_cast<std::int64_t>(figures.at(name)); };
  if (!error.empty()) log_.warning("scan_failed", {{"scan", record.id()}, {"cause", error}});
  log_.info("scan_ended", {{"scan", record.id()},
                           {"on_time", count("on_time")},
                           {"late", count("late")},
                           {"dropped", count("dropped")}});

  const std::lock_guard lock(mutex_);
  record.with_facts([&](ScanFacts& facts) {
    facts.ended = std::chrono::system_clock::now();
    facts.error = error;
    for (auto& [key, latest] : facts.series)
      latest.message = io::share(std::string(*latest.message));  // it was on loan
  });
  failed_ += error.empty() ? 0 : 1;
  ended_.push_front(record.id());
  if (ended_.size() > kKeptImages) {
    records_.at(ended_[kKeptImages])->with_facts([](ScanFacts& facts) {
      for (auto& [key, latest] : facts.series) latest.message = nullptr;
    });
  }
  if (ended_.size() > kKeptScans) {
    records_.erase(ended_.back());
    ended_.pop_back();
  }
}

void ScanBoard::raise_alarm(AlarmKind kind, std::optional<ScanId> scan, const std::string& text) {
  log_.error("alarm", {{"kind", name_of(kind)}, {"text", text}});
  const std::lock_guard lock(mutex_);
  ++alarms_by_kind_[static_cast<int>(kind)];
  alarms_.push_back({std::chrono::system_clock::now(), kind, scan, text});
  if (alarms_.size() > kKeptAlarms) alarms_.pop_front();
}

void ScanBoard::probe_devices() {
  for (const std::string& failure : workshop_.probe()) raise_alarm(AlarmKind::kDevice, {}, failure);
}

void ScanBoard::note_shared_devices(const std::vector<bool>& are_shared) {
  for (const std::string& name : workshop_.note_shared(are_shared))
    raise_alarm(AlarmKind::kDevice, {}, "another program is using " + name + ", so frames on it may be late");
}

std::size_t ScanBoard::running_scans() const {
  const std::lock_guard lock(mutex_);
  return records_.size() - ended_.size();
}

std::shared_ptr<ScanRecord> ScanBoard::find(ScanId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : found->second;
}

std::map<ScanId, std::shared_ptr<ScanRecord>> ScanBoard::records() const {
  const std::lock_guard lock(mutex_);
  return records_;
}

Json ScanBoard::scans() const {
  Json list = Json::array();
  for (const auto& [id, record] : records()) list.push_back(record->to_json());
  return list;
}

Json ScanBoard::scan(ScanId id) const {
  const auto record = find(id);
  return record ? record->to_json() : Json();
}

std::optional<LatestImage> ScanBoard::latest_image(ScanId id, std::optional<std::size_t> series) const {
  const auto record = find(id);
  if (!record) return std::nullopt;
  return record->with_facts([&](const ScanFacts& facts) {
    const std::size_t index = series.value_or(facts.latest_series);
    LatestImage image = index < facts.series.size() ? facts.series[index].latest : LatestImage{};
    image.has_scan_ended = facts.ended.has_value();
    return image;
  });
}

Json ScanBoard::walls(ScanId id, std::optional<std::size_t> series) const {
  const auto record = find(id);
  return record ? record->walls_json(series) : Json();
}

Json ScanBoard::history(ScanId id) const {
  const auto record = find(id);
  return record ? history_json(record->tally().statistics().whole_scan) : Json();
}

std::shared_ptr<const FrameTrace> ScanBoard::worst_frame(ScanId id) const {
  const auto record = find(id);
  const std::optional<tools::TimedFrame> worst = record ? record->tally().worst() : std::nullopt;
  if (!worst) return nullptr;
  auto [trace, device] = record->with_facts(
      [](const ScanFacts& facts) { return std::pair(facts.worst_frame, facts.devices.front()); });
  if (trace && trace->is_final && trace->frame.end.number == worst->end.number) return trace;
  auto fresh = std::make_shared<const FrameTrace>(workshop_.scheduler(), device, id, *worst);
  record->with_facts([&](ScanFacts& facts) { facts.worst_frame = fresh; });
  return fresh;
}

void ScanBoard::trace_worst_frames() const {
  for (const auto& [id, record] : records()) worst_frame(id);
}

void ScanBoard::change_settings(ScanId id, const io::mrd::Assignments& changes) {
  const auto record = find(id);
  if (!record) io::fail("there is no scan {}", id);
  record->with_facts([&](ScanFacts& facts) {
    if (facts.ended || !facts.tuning) io::fail("scan {} is not running", id);
    facts.tuning->change(changes);
    for (const auto& change : changes) {
      std::erase_if(facts.asked_changes, [&](const auto& earlier) { return earlier.first == change.first; });
      facts.asked_changes.push_back(change);
    }
  });
}

Json ScanBoard::overview() const {
  std::unique_lock lock(mutex_);
  auto running = records_;
  for (const ScanId id : ended_) running.erase(id);
  const std::int64_t ended = opened_ - std::ssize(running);
  lock.unlock();

  Json scans = Json::array();
  for (const auto& [id, record] : running) scans.push_back(record->to_json(true));
  return {{"version", TACTUS_VERSION}, {"started", time_text(started_)},    {"scans", std::move(scans)},
          {"ended_scans", ended},      {"devices", describe_devices(true)}, {"alarms", alarms()}};
}

Json ScanBoard::devices() const { return describe_devices(false); }

Json ScanBoard::describe_devices(bool with_timelines) const {
  Json list = Json::array();
  for (const auto& [name, failure, scans, is_shared] : workshop_.devices()) {
    const int index = static_cast<int>(list.size());
    const Timeline timeline(workshop_.scheduler(), index);
    const sched::MemoryUse memory = workshop_.scheduler().memory_use(index);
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

Json ScanBoard::alarms() const {
  const std::lock_guard lock(mutex_);
  Json list = Json::array();
  for (const auto& [time, kind, scan, text] : alarms_)
    list.push_back({{"time", time_text(time)},
                    {"kind", name_of(kind)},
                    {"scan", scan ? Json(*scan) : Json()},
                    {"text", text}});
  return list;
}

std::string ScanBoard::trouble() const {
  for (const Workshop::DeviceState& device : workshop_.devices()) {
    if (!device.failure.empty()) return device.failure;
  }
  return {};
}

void ScanBoard::write_devices(MetricsText& metrics) const {
  const Json all = devices();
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

std::string ScanBoard::metrics() const {
  MetricsText metrics;
  totals_.write(metrics);
  write_devices(metrics);
  write_more_(metrics);

  const std::lock_guard lock(mutex_);
  const std::size_t running = records_.size() - ended_.size();
  metrics.family("scans_running", "gauge", "Scans that have begun and not ended.").sample(running);
  metrics.family("scans_total", "counter", "Scans that have ended.")
      .sample(opened_ - running - failed_, R"(state="finished")")
      .sample(failed_, R"(state="failed")");
  metrics.family("alarms_total", "counter", "Alarms that were raised.");
  for (const AlarmKind kind : {AlarmKind::kRecording, AlarmKind::kDevice, AlarmKind::kExport})
    metrics.sample(alarms_by_kind_[static_cast<int>(kind)], fmt::format(R"(kind="{}")", name_of(kind)));
  return metrics.text();
}

}  // namespace tactus::service
