#include "tools/service/scans/scan_record.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "protocols/model/point_setting.hpp"
#include "tools/latency/timing_json.hpp"
#include "tools/service/http/json_input.hpp"
#include "tools/service/scans/measurements_json.hpp"

namespace tactus::service {
namespace {

Json ms_or_null(std::optional<sched::Duration> time) { return time ? Json(sched::to_ms(*time)) : Json(); }

const char* state_of(const ScanFacts& facts) {
  if (facts.ended) return facts.ending.error.empty() ? "finished" : "failed";
  return facts.live_settings ? "running" : "starting";
}

Json failure_of(const ScanFacts& facts) {
  constexpr std::array kNames{"error", "refused", "restart", "operator", "stalled"};
  return facts.ending.error.empty() ? Json() : Json(kNames[static_cast<int>(facts.ending.failure)]);
}

Json settings_of(const protocols::Protocol& protocol) {
  Json values = Json::object();
  const auto add = [&](const protocols::Settings& settings, const std::string& stage) {
    for (const std::string& name : settings.names()) {
      const auto file = settings.file(name);
      const std::string value = file ? file->filename().string() : settings.text(name);
      values[values.value(name, value) == value ? name : fmt::format("{}.{}", stage, name)] = value;
    }
  };
  add(protocol.settings, {});
  for (const protocols::ProtocolStage& stage : protocol.stages) add(stage.settings, stage.name);
  return values;
}

/// Names the settings that a click on the image can change.
Json points_of(const protocols::LiveSettings& live) {
  const std::set<std::string> changeable = live.changeable();
  std::set<std::string> names;
  for (const protocols::ProtocolStage& stage : live.current()->stages) {
    for (const protocols::Setting& setting : stage.settings.known()) {
      if (protocols::is_point(setting) && changeable.contains(setting.name)) names.insert(setting.name);
    }
  }
  return names;
}

Json recording_of(const RecordingFacts& recording) {
  const char* state = recording.is_complete ? "complete" : "recording";
  return {{"file", recording.file},
          {"state", recording.error.empty() ? state : "stopped"},
          {"error", text_or_null(recording.error)}};
}

Json lookahead_of(const ScanFacts& facts, const tools::StepTime& waits, std::int64_t waiting_frames) {
  const int frames = facts.live_settings ? facts.live_settings->current()->lookahead_frames() : 0;
  if (frames == 0) return {};
  return {{"frames", frames},
          {"waiting_frames", facts.ended ? 0 : waiting_frames},
          {"mean_ms", waits.frames > 0 ? Json(tools::rounded(waits.mean_ms())) : Json()},
          {"max_ms", waits.frames > 0 ? Json(tools::rounded(waits.most_ms)) : Json()}};
}

Json series_of(const ScanOutputs::Summary& outputs) {
  Json list = Json::array();
  for (const io::SeriesKey& key : outputs.series)
    list.push_back({{"slice", key.slice}, {"contrast", key.contrast}, {"set", key.set}});
  return list;
}

Json outputs_of(const protocols::Protocol& protocol, const std::vector<bool>& is_row) {
  Json list = Json::array();
  for (std::size_t index = 0; index < is_row.size(); ++index)
    list.push_back({{"name", protocol.outputs.at(index).text}, {"kind", is_row[index] ? "row" : "image"}});
  return list;
}

}  // namespace

std::string time_text(WallTime time) {
  const auto ms = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(ms / 1000), ms % 1000);
}

ScanRecord::ScanRecord(ScanId id, const Json& stored)
    : id_(id), stored_(std::make_shared<const Json>(stored)), is_ending_settled_(true) {
  facts_.ended = facts_.started;
}

void ScanRecord::ask_for_changes(const io::mrd::Assignments& changes) {
  const std::lock_guard lock(mutex_);
  if (facts_.ended || !facts_.live_settings) io::fail("scan {} is not running", id_);
  facts_.live_settings->change(changes);
  for (const auto& change : changes) {
    std::erase_if(facts_.asked_changes, [&](const auto& earlier) { return earlier.first == change.first; });
    facts_.asked_changes.push_back(change);
  }
}

bool ScanRecord::ask_to_end(Ending ending) {
  std::unique_lock lock(mutex_);
  if (is_ending_settled_) return false;
  if (!asked_ending_) asked_ending_ = std::move(ending);
  lock.unlock();
  end_source_.request_stop();
  return true;
}

std::optional<Ending> ScanRecord::asked_ending() {
  const std::lock_guard lock(mutex_);
  return asked_ending_;
}

std::optional<Ending> ScanRecord::settle_ending() {
  const std::lock_guard lock(mutex_);
  is_ending_settled_ = true;
  return asked_ending_;
}

std::optional<sched::Duration> ScanRecord::stalled_for(sched::Duration least) {
  return activity_.stalled_for(least, with_facts([](const ScanFacts& facts) { return facts.period; }));
}

Json ScanRecord::to_json(bool with_last_minute) {
  if (stored_) return stored_->at("scan");
  // Read in this order, a scan that has ended shows all its frames, and none ends before it is received.
  const bool has_ended = with_facts([](const ScanFacts& now) { return now.ended.has_value(); });
  const tools::FrameStatistics frames = tally_.statistics();
  ScanFacts facts = with_facts([](const ScanFacts& now) { return now; });
  if (!has_ended) {
    facts.ended.reset();
    facts.ending = {};
  }
  Json scan = describe(facts, frames);
  if (with_last_minute) scan["last_minute"] = tools::history_json(frames.last_minute);
  return scan;
}

Json ScanRecord::history_json() {
  return stored_ ? stored_->at("history") : tools::history_json(tally_.statistics().whole_scan);
}

Json ScanRecord::to_stored() {
  // A scan that ends between these two is stored again.
  const tools::FrameStatistics frames = tally_.statistics();
  ScanFacts facts = with_facts([](const ScanFacts& now) { return now; });
  if (!facts.ended) {
    facts.ended = std::chrono::system_clock::now();
    facts.ending = {"the service stopped while the scan was running", FailureKind::kRestart};
  }
  if (facts.recording && !facts.recording->is_complete && facts.recording->error.empty())
    facts.recording->error = "the service stopped before it was whole on the disk";
  return {{"scan", describe(facts, frames)}, {"history", tools::history_json(frames.whole_scan)}};
}

Json ScanRecord::describe(const ScanFacts& facts, const tools::FrameStatistics& frames) const {
  const bool has_ended = facts.ended.has_value();
  std::map<std::string, double> figures = frames.figures();
  const auto count = [&](const char* name) { return static_cast<std::uint64_t>(figures[name]); };
  Json latency;
  if (figures.contains("latency_max_ms")) {
    for (const char* name : {"median", "p99", "p999", "max"})
      latency[name] = figures[fmt::format("latency_{}_ms", name)];
  }
  const auto& live_settings = facts.live_settings;
  const ScanOutputs::Summary outputs = outputs_.summary();
  // A frame can be released before the delivering thread has counted it as waiting.
  const std::int64_t waiting_frames = std::max<std::int64_t>(activity_.flow().lookahead_frames, 0);
  const bool has_pending_frames =
      facts.received_frames > count("on_time") + count("late") + count("dropped") + waiting_frames;
  const tools::TimingVerdict verdict =
      has_ended ? judge_whole_scan(frames)
                : judge_lately(frames, facts.period, sched::Clock::now(), has_pending_frames);
  return {{"id", id_},
          {"name", facts.name},
          {"state", state_of(facts)},
          {"error", text_or_null(facts.ending.error)},
          {"failure", failure_of(facts)},
          {"transport", facts.transport},
          {"protocol", live_settings ? live_settings->current()->name : ""},
          {"device", facts.devices.empty() ? Json() : Json(facts.devices.front())},
          {"devices", facts.devices},
          {"split", facts.split},
          {"matrix", live_settings ? Json{facts.matrix.width, facts.matrix.height} : Json()},
          {"series", series_of(outputs)},
          {"outputs", live_settings ? outputs_of(*live_settings->current(), outputs.is_row) : Json::array()},
          {"started", time_text(facts.started)},
          {"ended", facts.ended ? Json(time_text(*facts.ended)) : Json()},
          {"admitted", facts.is_admitted},
          {"period_ms", ms_or_null(facts.period)},
          {"deadline_ms", ms_or_null(facts.deadline)},
          {"settings", live_settings ? settings_of(*live_settings->current()) : Json::object()},
          {"points", live_settings ? points_of(*live_settings) : Json::array()},
          {"changeable", live_settings ? Json(live_settings->changeable()) : Json::array()},
          {"frames",
           {{"received", facts.received_frames},
            {"on_time", count("on_time")},
            {"late", count("late")},
            {"dropped", count("dropped")},
            {"cut", count("cut")},
            {"unsent", facts.unsent_images}}},
          {"dropped_by_cause",
           {{"overdue", count("dropped_overdue")},
            {"queue_full", count("dropped_queue_full")},
            {"scan_ended", count("dropped_scan_ended")}}},
          {"latency_ms", latency},
          {"lookahead", lookahead_of(facts, frames.lookahead, waiting_frames)},
          {"timing", timing_json(frames, verdict)},
          {"recording", facts.recording ? recording_of(*facts.recording) : Json()},
          {"walls", describe_walls(outputs.counts)},
          {"notes", facts.notes}};
}

}  // namespace tactus::service
