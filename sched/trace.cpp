#include "sched/trace.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace tactus::sched {
namespace {

using Json = nlohmann::json;

/// Whole ones, since a viewer that rounds fractions would let spans overlap that only touch.
std::int64_t microseconds(Duration duration) { return duration / std::chrono::microseconds(1); }

const char* name_of(TaskKind kind) {
  if (kind == TaskKind::kYielding) return "yielding";
  return kind == TaskKind::kCopy ? "copy" : "compute";
}

// Viewers give process 0 and thread 0 meanings of their own, so both count from 1.
Json event(const std::string& name, const char* phase, int device, int row, const Json& arguments) {
  return {{"name", name}, {"ph", phase}, {"pid", device + 1}, {"tid", row + 1}, {"args", arguments}};
}

}  // namespace

std::string to_chrome_trace(const std::vector<Span>& spans, const std::vector<Device>& devices,
                            const std::map<int, std::string>& row_names) {
  Time origin = Time::max();
  for (const Span& span : spans) origin = std::min(origin, span.begin);

  Json events = Json::array();
  std::set<std::pair<int, int>> rows;
  for (int device = 0; device < std::ssize(devices); ++device) {
    events.push_back(event("process_name", "M", device, 0, {{"name", describe(devices[device])}}));
  }
  for (const Span& span : spans) {
    if (rows.emplace(span.device, span.row).second) {
      std::string name = span.row == 0 ? "background" : "stream " + std::to_string(span.row);
      if (row_names.contains(span.row)) name = row_names.at(span.row);
      events.push_back(event("thread_name", "M", span.device, span.row, {{"name", name}}));
    }
    Json arguments{{"job", span.job}, {"since_release_ms", to_ms(span.end - span.release)}};
    if (span.deadline) arguments["lateness_ms"] = to_ms(span.end - *span.deadline);
    Json slice = event(span.graph + ": " + span.task, "X", span.device, span.row, arguments);
    slice["cat"] = name_of(span.kind);
    slice["ts"] = microseconds(span.begin - origin);
    slice["dur"] = microseconds(span.end - origin) - microseconds(span.begin - origin);
    events.push_back(std::move(slice));
  }
  const Json document{{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}};
  return document.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tactus::sched
