#include "tools/latency/reports.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/latency/timing_json.hpp"

namespace tactus::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Json new_document() { return {{"version", kFormatVersion}, {"tactus", TACTUS_VERSION}}; }

/// File names need not be UTF-8.
std::string dump(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json steps_json(const std::vector<StepTime>& steps) {
  Json list = Json::array();
  for (const StepTime& step : steps) {
    list.push_back({{"name", step.name},
                    {"mean_ms", step.mean_ms()},
                    {"min_ms", step.least_ms},
                    {"max_ms", step.most_ms}});
  }
  return list;
}

/// Counts are written as integers.
Json figure_json(double figure) {
  return figure == std::trunc(figure) && std::abs(figure) < 1e15 ? Json(static_cast<long>(figure))
                                                                 : Json(figure);
}

Json settings_json(const protocols::Protocol& protocol) {
  Json settings;
  for (const std::string& name : protocol.settings.names()) settings[name] = protocol.settings.text(name);
  for (const protocols::ProtocolStage& stage : protocol.stages) {
    for (const std::string& name : stage.settings.names())
      settings[stage.name + "." + name] = stage.settings.text(name);
  }
  return settings;
}

Json series_json(const io::SeriesKey& key, const protocols::Findings& findings) {
  Json series{{"slice", key.slice}, {"contrast", key.contrast}, {"set", key.set}};
  for (const auto& [name, finding] : findings)
    series[name] = std::visit([](const auto& value) { return Json(value); }, finding);
  return series;
}

}  // namespace

std::string to_json(const ReplayReport& report) {
  Json document = new_document();
  document["input"] = report.input;
  document["device"] = report.device;
  int split = 1;
  for (const auto& [key, findings] : report.series)
    split = std::max(split, std::get<int>(findings.at("split")));
  document["split"] = split;
  document["protocol"] = report.protocol.name;
  document["settings"] = settings_json(report.protocol);
  document["matrix"] = {report.matrix.width, report.matrix.height};
  document["frames"] = report.frames;
  document["setup_ms"] = report.setup_ms;
  document["total_ms"] = report.total_ms;
  document["stages"] = steps_json(report.steps);
  for (const auto& [key, findings] : report.series) document["series"].push_back(series_json(key, findings));
  for (const auto& [name, figure] : report.pace) document["pace"][name] = figure_json(figure);
  if (!report.pace.empty()) {
    document["timing"] = timing_json(report.paced_frames, judge_whole_scan(report.paced_frames));
    document["history"] = history_json(report.paced_frames.whole_scan);
  }
  document["notes"] = report.notes;
  return dump(document);
}

std::string to_json(const std::vector<BenchResult>& results) {
  Json document = new_document();
  for (const BenchResult& result : results) {
    Json entry{{"device", result.device}, {"case", result.name}, {"protocol", result.protocol}};
    for (const auto& [name, figure] : result.figures) entry[name] = figure_json(figure);
    entry["stages"] = steps_json(result.steps);
    document["results"].push_back(entry);
  }
  return dump(document);
}

}  // namespace tactus::tools
