#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "io/mrd/message.hpp"
#include "io/net/connection_limit.hpp"
#include "io/stream/packet.hpp"
#include "kernels/error.hpp"

namespace tactus::io {

class ConnectionLost : public Error {
 public:
  explicit ConnectionLost(const char* cause = "the client has gone without closing its scan")
      : Error(cause) {}
};

inline constexpr const char* kPushedOut = "the client has stalled, and another needed its place";

inline std::string limit_of_connections_text(std::size_t connections) {
  return "the limit of " + std::to_string(connections) + " connections is reached";
}

/// The connection to one client. One thread receives, and any may send.
class ClientConnection {
 public:
  virtual ~ClientConnection() = default;

  /// Returns nothing if no whole packet has come in that time. Throws ConnectionLost behind the last packet,
  /// and an Error if the client breaks a limit. After a packet, the client cannot be pushed out until
  /// `await_client`.
  virtual std::optional<Packet> receive(std::chrono::nanoseconds patience) = 0;
  /// This is cheap enough to ask again and again.
  virtual bool has_more() const = 0;
  /// Waits that long for room. Returns false if there was none, or if the client has gone.
  virtual bool send(const SharedBytes& message, std::chrono::nanoseconds patience) = 0;
  /// Sends only if the client keeps up.
  virtual bool offer(const SharedBytes& message) = 0;
  virtual bool is_lost() const = 0;
  /// Returns at once. The client gets that text and a close, and then nothing more.
  virtual void end_with(const std::string& text) = 0;
  /// Waits while the client keeps taking what was sent, or until `gives_up` says so.
  virtual void flush(const std::function<bool()>& gives_up) = 0;

  /// Says whether the connection carries a scan that must not wait for others.
  virtual void set_live(bool /*is_live*/) {}
  /// See ConnectionLimit. Any thread may note progress.
  virtual void await_client(Phase phase) = 0;
  virtual void note_progress() = 0;
  /// Is called after a scan has failed. A connection that cannot find the next scan in its data takes what
  /// still comes, with at most that time between packets, and then ends.
  virtual void end_after_failure(std::chrono::nanoseconds /*patience*/,
                                 const std::function<bool()>& /*gives_up*/) {}
  virtual bool ends_when_idle() const = 0;
};

/// The function is called on a new thread for each client.
using ServeClient = std::function<void(ClientConnection&)>;

struct ClientLimits {
  mrd::MessageLimits messages;
  std::size_t connections = 64;
  std::size_t backlog_bytes = 1024 * kMebibyte;
  /// After a packet of a live scan, its threads poll this long for the next. Waking one can take 0.1 ms.
  std::chrono::nanoseconds polling{};
  /// All clients of a port share this much twice: once for their unfinished messages, and once for those that
  /// wait.
  std::size_t memory_bytes = 1024 * kMebibyte;
};

inline SharedBytes text_message(std::string_view text) {
  std::string message;
  mrd::append_text(message, mrd::MessageId::kText, text);
  return share(std::move(message));
}

inline SharedBytes close_message() {
  std::string message;
  mrd::append_close(message);
  return share(std::move(message));
}

}  // namespace tactus::io
