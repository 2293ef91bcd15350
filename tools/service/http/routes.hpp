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

struct Route {
  std::string method;
  std::string path;  ///< as in openapi.json: one segment may be {id}
  std::function<Reply(const Request&, const std::string& id)> answer;
  bool needs_token = true;
};

std::vector<Route> make_routes(const Config& config, LiveState& live, JobRegistry& jobs,
                               ExportQueue& exports);

/// Those of them that serve the page and feed it.
std::vector<Route> dashboard_routes(const Config& config, const LiveState& live, JobRegistry& jobs,
                                    ExportQueue& exports);

}  // namespace tactus::service::http
