// The service's ZeroMQ sockets.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/net/client_connection.hpp"
#include "io/net/tcp_listener.hpp"

namespace tactus::io {

/// The keys are in Z85.
struct CurveKeys {
  std::string secret;
  std::vector<std::string> clients;  ///< the public keys that may connect
};

inline constexpr const char* kUnknownKey = "its key is not one of the clients'";

struct ZmqOptions {
  std::string endpoint;
  std::string flag = {};  ///< the flag that sets the endpoint, for messages
  std::optional<CurveKeys> keys = {};
  NoteRefusal note_refusal = [](const std::string& /*peer*/, const std::string& /*cause*/) {};
};

/// To its clients this is a ROUTER. Each DEALER becomes a ClientConnection.
class ZmqIngest {
 public:
  /// Throws an Error if the endpoint cannot be had.
  ZmqIngest(const ZmqOptions& options, const ClientLimits& limits, ServeClient serve);
  /// Waits until each `serve` has returned.
  ~ZmqIngest();

 private:
  class Router;
  std::unique_ptr<Router> router_;
};

/// A PUB socket. A subscriber that is slow misses messages.
class ZmqPublisher {
 public:
  explicit ZmqPublisher(const ZmqOptions& options);
  ~ZmqPublisher();

  /// Any thread may call this. It returns at once.
  void publish(const SharedBytes& message);

 private:
  struct Socket;
  std::unique_ptr<Socket> socket_;
};

}  // namespace tactus::io
