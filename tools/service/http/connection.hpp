#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "io/net/tcp_listener.hpp"

namespace tactus::service::http {

/// A client's socket, on which every wait ends. While the service waits for the client, a new client can take
/// its place.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  /// The client has `patience` for a whole head, and for each piece of a body or a reply.
  Connection(const io::AcceptedClient& client, Clock::duration patience)
      : socket_(client.socket), place_(client.place), patience_(patience) {}

  /// Returns the request line and the headers with the blank line, or nothing if they do not come. Throws
  /// ApiError if they are too long.
  std::string read_head();
  /// Returns how many bytes came, which is 0 if the client has gone or stays silent.
  std::size_t read_some(std::span<char> bytes);
  bool write(std::string_view bytes);
  /// Discards what the client still sends, for a while: closing on unread data would destroy its reply.
  void finish();

 private:
  bool await(short events, Clock::time_point since);
  void count_passed(std::size_t bytes);
  std::size_t receive(std::span<char> bytes, Clock::time_point since);

  int socket_;
  io::ConnectionLimit::Place& place_;
  Clock::duration patience_;
  std::string unread_;  // what came with the last head
  std::size_t passed_bytes_ = 0;
};

}  // namespace tactus::service::http
