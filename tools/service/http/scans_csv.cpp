#include "tools/service/http/scans_csv.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/text/text.hpp"
#include "tools/latency/timed_frame.hpp"
#include "tools/latency/timing_json.hpp"

namespace tactus::service::http {
namespace {

/// Each column has a title, and a place in a scan's JSON.
constexpr std::pair<const char*, const char*> kColumns[] = {
    {"id", "/id"},
    {"name", "/name"},
    {"protocol", "/protocol"},
    {"state", "/state"},
    {"started", "/started"},
    {"ended", "/ended"},
    {"device", "/device"},
    {"width", "/matrix/0"},
    {"height", "/matrix/1"},
    {"period_ms", "/period_ms"},
    {"deadline_ms", "/deadline_ms"},
    {"frames_per_second", "/timing/frames_per_second"},
    {"received", "/frames/received"},
    {"on_time", "/frames/on_time"},
    {"late", "/frames/late"},
    {"dropped", "/frames/dropped"},
    {"dropped_overdue", "/dropped_by_cause/overdue"},
    {"dropped_queue_full", "/dropped_by_cause/queue_full"},
    {"dropped_scan_ended", "/dropped_by_cause/scan_ended"},
    {"cut", "/frames/cut"},
    {"unsent", "/frames/unsent"},
    {"median_ms", "/latency_ms/median"},
    {"p99_ms", "/latency_ms/p99"},
    {"p999_ms", "/latency_ms/p999"},
    {"max_ms", "/latency_ms/max"},
    {"reason", "/timing/reason"},
    {"error", "/error"}};

std::string number_cell(double number) { return fmt::to_string(tools::rounded(number)); }

std::vector<std::string> row_of(const Json& scan) {
  std::vector<std::string> cells;
  for (const auto& [title, place] : kColumns) {
    const Json::json_pointer pointer(place);
    const Json value = scan.contains(pointer) ? scan.at(pointer) : Json();
    cells.push_back(value.is_string() ? io::csv_cell(value) : value.is_number() ? number_cell(value) : "");
  }
  std::map<std::string, double> ms_by_kind;
  std::vector<std::string> stages;
  for (const Json& part : scan.value("/timing/parts"_json_pointer, Json::array())) {
    const double mean_ms = part.at("mean_ms");
    ms_by_kind[part.at("kind")] += mean_ms;
    if (part.at("kind") == name_of(tools::PartKind::kStage))
      stages.push_back(fmt::format("{}: {}", part.at("name").get<std::string>(), mean_ms));
  }
  for (const char* kind : tools::kPartKindNames)
    cells.push_back(ms_by_kind.contains(kind) ? number_cell(ms_by_kind[kind]) : "");
  cells.push_back(io::csv_cell(fmt::format("{}", fmt::join(stages, "; "))));
  const Json failure = scan.value("failure", Json());
  cells.push_back(failure.is_string() ? failure.get<std::string>() : "");
  return cells;
}

}  // namespace

std::string scans_csv(const Json& scans) {
  std::string table;
  for (const auto& [title, place] : kColumns) table += fmt::format("{},", title);
  table += fmt::format("{}_ms,each_stage_ms,failure\r\n", fmt::join(tools::kPartKindNames, "_ms,"));
  for (const Json& scan : scans) table += fmt::format("{}\r\n", fmt::join(row_of(scan), ","));
  return table;
}

}  // namespace tactus::service::http
