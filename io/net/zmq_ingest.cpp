#include <sys/socket.h>

#include <map>
#include <mutex>
#include <stop_token>

#include "io/net/dealer_connection.hpp"
#include "io/net/zmq_endpoint.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::io {

class ZmqIngest::Router {
 public:
  Router(const ZmqOptions& options, const ClientLimits& limits, ServeClient serve)
      : options_(options),
        serve_(std::move(serve)),
        port_{limits, options.note_refusal},
        listener_(listen_at_endpoint(options),
                  {.allowed = AllowList({"::/0"}),
                   .connections = limits.connections + kIdleConnections,
                   .memory_bytes = limits.memory_bytes,
                   .note_refusal = options.note_refusal},
                  [this](const AcceptedClient& client) { serve_dealer(client); }) {}

  ~Router() { ending_.request_stop(); }

 private:
  /// With the other ports' connections, they fit into the usual limit of 1024 open files.
  static constexpr std::size_t kIdleConnections = 256;

  void serve_dealer(const AcceptedClient& client) {
    std::optional<ZmtpConnection> connection;
    {
      const std::stop_callback cut(ending_.get_token(), [&] { shutdown(client.socket, SHUT_RDWR); });
      connection.emplace(client, options_, port_.limits.messages.bytes);
    }
    const ScopeExit leave([&] {
      const std::lock_guard lock(mutex_);
      std::erase_if(sockets_, [&](const auto& entry) { return entry.second == client.socket; });
    });
    if (!connection->routing_id().empty()) take_over(connection->routing_id(), client.socket);
    DealerConnection dealer(client, *connection, port_);
    serve_(dealer);
  }

  /// A scanner that comes back may have left its last connection open, and a scan in it.
  void take_over(const std::string& routing_id, int socket) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = sockets_.try_emplace(routing_id, socket);
    if (!is_new) shutdown(std::exchange(entry->second, socket), SHUT_RDWR);
  }

  const ZmqOptions options_;
  const ServeClient serve_;
  DealerPort port_;
  std::stop_source ending_;
  std::mutex mutex_;
  std::map<std::string, int> sockets_;  ///< by routing id
  TcpListener listener_;                ///< the last member, so that its threads end first
};

ZmqIngest::ZmqIngest(const ZmqOptions& options, const ClientLimits& limits, ServeClient serve)
    : router_(std::make_unique<Router>(options, limits, std::move(serve))) {}

ZmqIngest::~ZmqIngest() = default;

}  // namespace tactus::io
