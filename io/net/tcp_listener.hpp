#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "io/limits.hpp"
#include "io/net/address.hpp"
#include "io/net/connection_limit.hpp"
#include "io/net/thread_group.hpp"
#include "io/system/descriptor.hpp"

namespace tactus::io {

/// Tells the operator of a client that was turned away, and why.
using NoteRefusal = std::function<void(const std::string& peer, const std::string& cause)>;

struct TcpOptions {
  std::string address = "127.0.0.1";
  int port = 0;
  std::string flag = {};  ///< the flag that sets the port, for messages
  AllowList allowed{};
  std::size_t connections = 64;
  std::size_t memory_bytes = 1024 * kMebibyte;  ///< see ConnectionLimit
  std::string farewell = {};  ///< the bytes for a client that is one too many, or is pushed out
  NoteRefusal note_refusal = [](const std::string& /*peer*/, const std::string& /*cause*/) {};
  bool waits_for_place = false;  ///< If all clients are at work, a new one waits instead of being refused.
};

struct AcceptedClient {
  int socket;
  std::string peer;
  ConnectionLimit::Place& place;  ///< Its loss shuts the socket down.
};

/// Returns a non-blocking socket. On failure it is not open, and `errno` tells why.
Descriptor try_to_listen(const sockaddr_storage& address, socklen_t address_bytes);
/// Returns a non-blocking socket. Throws an Error if the port cannot be had.
Descriptor listen_on(const TcpOptions& options);

/// Whether a read would not wait.
bool await_readable(int socket, std::chrono::nanoseconds patience);

class TcpListener {
 public:
  using Serve = std::function<void(const AcceptedClient&)>;

  /// Calls `serve` on a new thread for each client. Throws an Error if the port cannot be had.
  TcpListener(const TcpOptions& options, Serve serve)
      : TcpListener(listen_on(options), options, std::move(serve)) {}
  /// Takes a socket that listens already, and may be a Unix socket.
  TcpListener(Descriptor socket, TcpOptions options, Serve serve);
  /// Waits until each `serve` has returned.
  ~TcpListener();

 private:
  void accept_clients(const std::stop_token& stop);
  void admit(Descriptor socket, const std::string& peer, bool is_tcp);
  void send_farewell(int socket) const;

  TcpOptions options_;
  Serve serve_;
  Descriptor socket_;
  ConnectionLimit limit_{options_.connections, options_.memory_bytes};
  ThreadGroup clients_;
  std::jthread acceptor_;
};

}  // namespace tactus::io
