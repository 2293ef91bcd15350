#pragma once

#include "tools/service/http/guard.hpp"
#include "tools/service/http/routes.hpp"
#include "tools/service/log.hpp"

namespace tactus::service::http {

/// Takes a request past the guard to its route. Any thread may call it.
class Router {
 public:
  Router(const Config& config, std::string token, LiveState& live, JobRegistry& jobs, ExportQueue& exports,
         const Log& log);

  Reply answer(const Request& request) const;

 private:
  Reply follow(const Route& route, const Request& request, const std::string& id) const;

  const Log& log_;
  Guard guard_;
  std::vector<Route> routes_;
};

}  // namespace tactus::service::http
