#include "tools/service/http/router.hpp"

#include <optional>

namespace tactus::service::http {
namespace {

/// Returns what stands in `path` for the pattern's {id}, or nothing if the path does not match.
std::optional<std::string> match(std::string_view pattern, std::string_view path) {
  constexpr std::string_view kId = "{id}";
  const std::size_t begin = pattern.find(kId);
  if (begin == std::string_view::npos) return pattern == path ? std::optional<std::string>("") : std::nullopt;
  if (!path.starts_with(pattern.substr(0, begin))) return std::nullopt;
  const std::size_t end = std::min(path.find('/', begin), path.size());
  if (end == begin || path.substr(end) != pattern.substr(begin + kId.size())) return std::nullopt;
  return std::string(path.substr(begin, end - begin));
}

}  // namespace

Router::Router(const Config& config, std::string token, LiveState& live, JobRegistry& jobs,
               ExportQueue& exports, const Log& log)
    : log_(log), guard_(config, std::move(token)), routes_(make_routes(config, live, jobs, exports)) {}

Reply Router::answer(const Request& request) const {
  guard_.check_site(request);
  std::string methods;
  for (const Route& route : routes_) {
    const std::optional<std::string> id = match(route.path, request.path);
    if (!id) continue;
    if (route.method == request.method) return follow(route, request, *id);
    methods += (methods.empty() ? "" : ", ") + route.method;
  }
  guard_.check_token(request);
  if (methods.empty()) refuse(Status::kNotFound, "there is no such route; /api/v1/openapi.json lists them");
  Reply reply = error_reply(Status::kWrongMethod, "this route takes only " + methods);
  reply.headers["Allow"] = methods;
  return reply;
}

Reply Router::follow(const Route& route, const Request& request, const std::string& id) const {
  if (route.access == Access::kToken) guard_.check_token(request);
  try {
    return route.answer(request, id);
  } catch (const ApiError&) {
    throw;
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    log_.error("request_failed", {{"route", route.method + " " + route.path}, {"error", error.what()}});
    throw;
  }
}

}  // namespace tactus::service::http
