// Pages poll, so one that stalls holds nothing up. What they ask for often is made once for all of them.
#include <mutex>
#include <nlohmann/json.hpp>

#include "tools/service/devices/timeline.hpp"
#include "tools/service/http/embedded_files.hpp"
#include "tools/service/http/previews.hpp"
#include "tools/service/http/replies.hpp"
#include "tools/service/http/routes.hpp"
#include "tools/service/http/scans_csv.hpp"
#include "tools/service/scans/measurements_json.hpp"

namespace tactus::service::http {
namespace {

using namespace std::chrono_literals;

Reply page_file(const std::string& name) {
  const std::map<std::string, std::string> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const auto type = types.find(std::filesystem::path(name).extension());
  const std::optional<std::string_view> text = embedded_file(name);
  if (!text || type == types.end()) refuse(Status::kNotFound, "the dashboard has no such file");
  return {Status::kOk,
          type->second + "; charset=utf-8",
          std::string(*text),
          {{"Content-Security-Policy",
            "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
            "frame-ancestors 'none'"}}};
}

Reply download(const char* type, std::string content, const std::string& name) {
  return {Status::kOk, type, std::move(content), {{"Content-Disposition", "attachment; filename=" + name}}};
}

class SharedOverview {
 public:
  SharedOverview(const Config& config, const LiveState& live, JobRegistry& jobs, ExportQueue& exports)
      : inputs_{{"ingest", config.ingest},
                {"mrd_port", config.mrd_port},
                {"needs_keys", !config.keys.empty()}},
        live_(live),
        jobs_(jobs),
        exports_(exports) {}

  std::string get() {
    constexpr std::size_t kEndedJobs = 8;
    const std::lock_guard lock(mutex_);
    const sched::Time began = sched::Clock::now();
    if (began < expiry_) return text_;
    Json overview = live_.overview();
    overview["inputs"] = inputs_;
    overview["jobs"] = Json::parse(jobs_.list_recent(kEndedJobs));
    overview["destinations"] = exports_.destinations();
    overview["exports"] = exports_.list_recent();
    text_ = format_json(overview);
    expiry_ = began + 400ms;
    return text_;
  }

 private:
  const Json inputs_;
  const LiveState& live_;
  JobRegistry& jobs_;
  const ExportQueue& exports_;
  std::mutex mutex_;
  std::string text_;
  sched::Time expiry_;
};

Reply history(const LiveState& live, ScanId id) {
  const Json points = live.history(id);
  if (points.is_null()) refuse_unknown_scan();
  return json_reply(points);
}

std::shared_ptr<const SeriesCurves> curves(const LiveState& live, ScanId id, const Request& request) {
  if (auto found = live.curves(id, query_number(request, "series"))) return found;
  refuse_unknown_scan();
}

Reply walls(const LiveState& live, ScanId id, const Request& request) {
  if (const Json found = describe_walls(*curves(live, id, request)); !found.is_null())
    return json_reply(found);
  refuse(Status::kConflict, "scan {} has tracked no walls in that series; the protocol heart-wall does", id);
}

std::shared_ptr<const FrameTrace> worst_frame(const LiveState& live, ScanId id) {
  if (auto trace = live.worst_frame(id)) return trace;
  if (live.scan(id).is_null()) refuse_unknown_scan();
  refuse(Status::kConflict, "scan {} has no image", id);
}

Reply worst_frame_trace(const LiveState& live, ScanId id) {
  const auto trace = worst_frame(live, id);
  return download(kJson, trace->to_chrome_trace(),
                  fmt::format("scan-{}-frame-{}.json", id, trace->frame.end.number));
}

}  // namespace

std::vector<Route> dashboard_routes(const Config& config, const LiveState& live, JobRegistry& jobs,
                                    ExportQueue& exports) {
  const auto overview = std::make_shared<SharedOverview>(config, live, jobs, exports);
  const auto previews = std::make_shared<Previews>(live);
  return {
      // The page holds no data, and asks for the token itself.
      {"GET", "/", "getHome", [](const Request&, Id) { return page_file("index.html"); }, Access::kOpen},
      {"GET", "/dashboard/{id}", "getDashboardFile", [](const Request&, Id name) { return page_file(name); },
       Access::kOpen},
      {"GET", "/api/v1/overview", "getOverview",
       [=](const Request&, Id) { return json_text_reply(overview->get()); }},
      {"GET", "/api/v1/scans.csv", "listScansAsCsv",
       [&](const Request&, Id) {
         return download("text/csv; charset=utf-8", scans_csv(live.scans()), "scans.csv");
       }},
      {"GET", "/api/v1/scans/{id}/preview", "getScanPreview",
       [=](const Request& request, Id id) { return previews->answer(scan_id(id), request); }},
      {"GET", "/api/v1/scans/{id}/history", "getScanHistory",
       [&](const Request&, Id id) { return history(live, scan_id(id)); }},
      {"GET", "/api/v1/scans/{id}/curves", "getScanCurves",
       [&](const Request& request, Id id) {
         return json_reply(describe_curves(*curves(live, scan_id(id), request)));
       }},
      {"GET", "/api/v1/scans/{id}/walls", "getScanWalls",
       [&](const Request& request, Id id) { return walls(live, scan_id(id), request); }},
      {"GET", "/api/v1/scans/{id}/worst", "getWorstFrame",
       [&](const Request&, Id id) { return json_reply(worst_frame(live, scan_id(id))->to_json()); }},
      {"GET", "/api/v1/scans/{id}/worst/trace", "getWorstFrameTrace",
       [&](const Request&, Id id) { return worst_frame_trace(live, scan_id(id)); }},
  };
}

}  // namespace tactus::service::http
