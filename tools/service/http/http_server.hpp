#pragma once

#include <memory>
#include <string>

#include "tools/service/config.hpp"
#include "tools/service/exports/export_queue.hpp"
#include "tools/service/jobs/job_registry.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

/// Serves the routes of docs/api.md, on threads of its own, until it is destroyed.
class HttpServer {
 public:
  /// Throws an Error if it cannot listen. `token` is empty if none is needed.
  HttpServer(const Config& config, std::string token, LiveState& live, JobRegistry& jobs,
             ExportQueue& exports, const Log& log);
  ~HttpServer();

  /// The system chooses it if the configuration's is 0.
  int port() const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace tactus::service
