#include "tools/service/http/http_server.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "tools/service/http/connection.hpp"

namespace tactus::service {

HttpServer::HttpServer(const Config& config, std::string token, LiveState& live, JobRegistry& jobs,
                       ExportQueue& exports, const Log& log)
    : router_(config, std::move(token), live, jobs, exports, log),
      patience_(std::min(config.limits.idle_seconds, 30)) {
  const io::TcpOptions options{.address = config.http_address,
                               .port = config.http_port,
                               .flag = "--http-port",
                               .allowed = io::AllowList({"::/0"}),  // the token guards this port
                               .connections = static_cast<std::size_t>(config.limits.connections),
                               .waits_for_place = true};
  io::Descriptor socket = io::listen_on(options);
  sockaddr_in6 address{};  // IPv4's has its port in the same place
  socklen_t length = sizeof(address);
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  port_ = ntohs(address.sin6_port);
  listener_.emplace(std::move(socket), options, [this](const io::AcceptedClient& client) { serve(client); });
}

void HttpServer::serve(const io::AcceptedClient& client) const {
  const std::stop_callback cut(stopping_.get_token(), [&] { shutdown(client.socket, SHUT_RDWR); });
  http::Connection connection(client, patience_);
  http::converse(connection, [this](const http::Request& request) { return router_.answer(request); });
}

}  // namespace tactus::service
