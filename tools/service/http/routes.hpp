// What the service answers. See docs/api.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/service/exports/export_queue.hpp"
#include "tools/service/http/exchange.hpp"
#include "tools/service/jobs/job_registry.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service::http {

/// Whether a request needs the token, if the service has one.
enum class Access { kToken, kOpen };

struct Route {
  std::string method;
  std::string path;  ///< one segment may be {id}
  std::string name;  ///< the key of its description in openapi.json
  std::function<Reply(const Request&, const std::string& id)> answer;
  Access access = Access::kToken;
};

std::vector<Route> make_routes(const Config& config, LiveState& live, JobRegistry& jobs,
                               ExportQueue& exports);

/// Returns the routes that serve the page and its data. `make_routes` includes them.
std::vector<Route> dashboard_routes(const Config& config, const LiveState& live, JobRegistry& jobs,
                                    ExportQueue& exports);

}  // namespace tactus::service::http
