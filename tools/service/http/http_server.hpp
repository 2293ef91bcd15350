#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "io/net/tcp_listener.hpp"
#include "tools/service/http/router.hpp"

namespace tactus::service {

/// Serves the routes of docs/api.md until it is destroyed. Each connection has a thread.
class HttpServer {
 public:
  /// Throws an Error if it cannot listen. `token` is empty if none is needed.
  HttpServer(const Config& config, std::string token, LiveState& live, JobRegistry& jobs,
             ExportQueue& exports, const Log& log);
  /// Cuts all connections, and waits for their threads.
  ~HttpServer() { stopping_.request_stop(); }

  /// The system chooses the port if the configuration's is 0.
  int port() const { return port_; }

 private:
  void serve(const io::AcceptedClient& client) const;

  const http::Router router_;
  const std::chrono::seconds patience_;
  std::stop_source stopping_;
  int port_ = 0;
  std::optional<io::TcpListener> listener_;  // the last member, so that its threads end first
};

}  // namespace tactus::service
