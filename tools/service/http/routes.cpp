#include "tools/service/http/routes.hpp"

#include <nlohmann/json.hpp>

#include "io/limits.hpp"
#include "io/text/text.hpp"
#include "tools/service/http/openapi.hpp"
#include "tools/service/http/replies.hpp"
#include "tools/service/http/scan_picture.hpp"

namespace tactus::service::http {
namespace {

constexpr const char* kText = "text/plain; charset=utf-8";

/// A page of another site can send only a form's types without asking first.
void require_type(const Request& request, std::string_view type) {
  const std::string given = io::lower_case(request.header("content-type"));
  if (io::trimmed(std::string_view(given).substr(0, given.find(';'))) != type)
    refuse(Status::kWrongType, "the body must come with `Content-Type: {}`", type);
}

std::string read_json(const Request& request, std::size_t most_bytes = io::kMebibyte) {
  require_type(request, kJson);
  if (request.body.unread_bytes() > most_bytes)
    refuse(Status::kTooLarge, "the JSON has {} bytes, and the limit is {}", request.body.unread_bytes(),
           most_bytes);
  constexpr std::uint64_t kPieceBytes = 1 << 16;  // so that a claimed length takes no memory
  std::string text;
  while (const std::size_t count = std::min(request.body.unread_bytes(), kPieceBytes)) {
    text.resize(text.size() + count);
    request.body.read(std::span(text).last(count));
  }
  return text;
}

Reply describe_scan(const LiveState& live, ScanId id) {
  const Json scan = live.scan(id);
  if (scan.is_null()) refuse_unknown_scan();
  return json_reply(scan);
}

Reply show_scan(const LatestImage& image) {
  return {Status::kOk,
          "image/png",
          scan_picture(*image.message),
          {{"Tactus-Frame", std::to_string(image.frame)}}};
}

Reply change_settings(LiveState& live, ScanId id, const Request& request) {
  if (live.scan(id).is_null()) refuse_unknown_scan();
  const Json configuration{{"set", parse_object(read_json(request))}};
  Status status_of_error = Status::kBadRequest;
  try {
    const io::mrd::Assignments changes = io::mrd::parse_configuration(format_json(configuration)).settings;
    status_of_error = Status::kConflict;
    live.change_settings(id, changes);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw ApiError(status_of_error, error.what());
  }
  return describe_scan(live, id);
}

Reply end_scan(LiveState& live, ScanId id) {
  if (live.scan(id).is_null()) refuse_unknown_scan();
  try {
    live.end_scan(id);
  } catch (const Error& error) {
    throw ApiError(Status::kConflict, error.what());
  }
  return json_reply(live.scan(id), Status::kAccepted);
}

Reply add_array(JobRegistry& jobs, const Request& request) {
  require_type(request, "application/octet-stream");
  const std::uint64_t size_bytes = request.body.unread_bytes();
  const std::string id = jobs.add_array(size_bytes, [&](std::span<char> bytes) { request.body.read(bytes); });
  return json_reply({{"id", id}, {"bytes", size_bytes}}, Status::kCreated);
}

/// The name becomes part of a path and of a header.
bool is_feature(std::string_view name) {
  constexpr std::size_t kMostLetters = 64;
  return !name.empty() && name.size() <= kMostLetters &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

Reply send_volume(JobRegistry& jobs, Id id, const Request& request) {
  const auto feature = request.query.find("feature");
  const std::string name = feature == request.query.end() ? "volume" : feature->second;
  if (feature != request.query.end() && !is_feature(name))
    refuse(Status::kBadRequest,
           "`feature` in the address must be a plain word, such as contrast or probability_1");
  return {.content_type = "application/octet-stream",
          .headers = {{"Content-Disposition", fmt::format("attachment; filename={}-{}.mha", id, name)}},
          .long_body = jobs.file(id, name + ".mha")};
}

Reply send_images(JobRegistry& jobs, Id id) {
  return {.content_type = "application/octet-stream",
          .headers = {{"Content-Disposition", fmt::format("attachment; filename={}-images.mrd", id)}},
          .long_body = jobs.file(id, "images.mrd")};
}

Reply report_health(const LiveState& live, const JobRegistry& jobs) {
  const std::string trouble = live.trouble();
  Reply reply =
      trouble.empty() ? Reply{Status::kOk, kText, "ok\n"} : error_reply(Status::kUnavailable, trouble);
  reply.headers["Tactus-Scans"] = std::to_string(live.running_scans());
  reply.headers["Tactus-Jobs"] = std::to_string(jobs.counts()["running"]);
  return reply;
}

std::vector<Route> api_routes(LiveState& live, JobRegistry& jobs) {
  return {
      {"GET", "/healthz", "getHealth", [&](const Request&, Id) { return report_health(live, jobs); },
       Access::kOpen},
      {"GET", "/metrics", "getMetrics",
       [&](const Request&, Id) {
         return Reply{Status::kOk, "text/plain; version=0.0.4; charset=utf-8", live.metrics()};
       }},
      {"GET", "/api/v1/devices", "listDevices",
       [&](const Request&, Id) { return json_reply(live.devices()); }},
      {"GET", "/api/v1/alarms", "listAlarms", [&](const Request&, Id) { return json_reply(live.alarms()); }},
      {"GET", "/api/v1/scans", "listScans", [&](const Request&, Id) { return json_reply(live.scans()); }},
      {"GET", "/api/v1/scans/{id}", "getScan",
       [&](const Request&, Id id) { return describe_scan(live, scan_id(id)); }},
      {"DELETE", "/api/v1/scans/{id}", "endScan",
       [&](const Request&, Id id) { return end_scan(live, scan_id(id)); }},
      {"GET", "/api/v1/scans/{id}/image", "getScanImage",
       [&](const Request& request, Id id) { return show_scan(requested_image(live, scan_id(id), request)); }},
      {"PATCH", "/api/v1/scans/{id}/settings", "changeSettings",
       [&](const Request& request, Id id) { return change_settings(live, scan_id(id), request); }},
      {"POST", "/api/v1/arrays", "addArray",
       [&](const Request& request, Id) { return add_array(jobs, request); }},
      {"DELETE", "/api/v1/arrays/{id}", "deleteArray",
       [&](const Request&, Id id) {
         jobs.remove_array(id);
         return Reply{Status::kNoContent};
       }},
      {"GET", "/api/v1/jobs", "listJobs", [&](const Request&, Id) { return json_text_reply(jobs.list()); }},
      {"POST", "/api/v1/jobs", "submitJob",
       [&](const Request& request, Id) {
         return json_text_reply(jobs.submit(read_json(request, io::kMaxGeometryBytes)), Status::kCreated);
       }},
      {"GET", "/api/v1/jobs/{id}", "getJob",
       [&](const Request&, Id id) { return json_text_reply(jobs.describe(id)); }},
      {"DELETE", "/api/v1/jobs/{id}", "deleteJob",
       [&](const Request&, Id id) {
         jobs.remove(id);
         return Reply{Status::kNoContent};
       }},
      {"POST", "/api/v1/jobs/{id}/cancel", "cancelJob",
       [&](const Request&, Id id) { return json_text_reply(jobs.cancel(id)); }},
      {"GET", "/api/v1/jobs/{id}/result", "getJobResult",
       [&](const Request&, Id id) {
         return Reply{Status::kOk, kJson, jobs.result(id)};
       }},
      {"GET", "/api/v1/jobs/{id}/picture", "getJobPicture",
       [&](const Request&, Id id) {
         return Reply{Status::kOk, "image/png", jobs.picture(id)};
       }},
      {"GET", "/api/v1/jobs/{id}/images", "getJobImages",
       [&](const Request& /*request*/, Id id) { return send_images(jobs, id); }},
      {"GET", "/api/v1/jobs/{id}/volume", "getJobVolume",
       [&](const Request& request, Id id) { return send_volume(jobs, id, request); }},
  };
}

std::vector<Route> export_routes(const LiveState& live, ExportQueue& exports) {
  return {
      {"GET", "/api/v1/destinations", "listDestinations",
       [&](const Request&, Id) { return json_reply(exports.destinations()); }},
      {"POST", "/api/v1/destinations/{id}/echo", "echoDestination",
       [&](const Request&, Id name) { return json_reply(exports.echo(name)); }},
      {"GET", "/api/v1/exports", "listExports",
       [&](const Request&, Id) { return json_reply(exports.list()); }},
      {"POST", "/api/v1/exports", "sendExport",
       [&](const Request& request, Id) { return json_reply(exports.send(read_json(request), live)); }},
      {"GET", "/api/v1/exports/{id}", "getExport",
       [&](const Request&, Id id) { return json_reply(exports.describe(id)); }},
      {"DELETE", "/api/v1/exports/{id}", "deleteExport",
       [&](const Request&, Id id) {
         exports.remove(id);
         return Reply{Status::kNoContent};
       }},
  };
}

}  // namespace

std::vector<Route> make_routes(const Config& config, LiveState& live, JobRegistry& jobs,
                               ExportQueue& exports) {
  std::vector<Route> routes = api_routes(live, jobs);
  for (Route& route : export_routes(live, exports)) routes.push_back(std::move(route));
  for (Route& route : dashboard_routes(config, live, jobs, exports)) routes.push_back(std::move(route));
  routes.push_back({"GET", "/api/v1/openapi.json", "getOpenApi", {}});
  routes.back().answer = [routes](const Request&, Id) { return json_reply(describe_api(routes)); };
  return routes;
}

}  // namespace tactus::service::http
