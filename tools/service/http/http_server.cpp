#include "tools/service/http/http_server.hpp"

#include "tools/service/http/listener.hpp"
#include "tools/service/http/router.hpp"

namespace tactus::service {

class HttpServer::Core {
 public:
  Core(const Config& config, std::string token, LiveState& live, JobRegistry& jobs, ExportQueue& exports,
       const Log& log)
      : router_(config, std::move(token), live, jobs, exports, log),
        listener_(config, [this](http::Connection& client) {
          http::converse(client, [this](const http::Request& request) { return router_.answer(request); });
        }) {}

  int port() const { return listener_.port(); }

 private:
  http::Router router_;
  http::Listener listener_;  // the last member, so that its threads end first
};

HttpServer::HttpServer(const Config& config, std::string token, LiveState& live, JobRegistry& jobs,
                       ExportQueue& exports, const Log& log)
    : core_(std::make_unique<Core>(config, std::move(token), live, jobs, exports, log)) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return core_->port(); }

}  // namespace tactus::service
