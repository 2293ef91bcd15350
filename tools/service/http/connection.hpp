#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "io/system/descriptor.hpp"

namespace tactus::service::http {

/// A client's socket, on which every wait ends. One thread uses it; `cut` and `waiting_since` are for any.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  /// Takes a non-blocking socket. `patience` is for a whole head, and for each piece of a body or an answer.
  Connection(io::Descriptor socket, Clock::duration patience)
      : socket_(std::move(socket)), patience_(patience) {}

  /// The request line and the headers, with the blank line; empty if they do not come. Throws ApiError if
  /// they are too long.
  std::string read_head();
  /// Returns how many came: none if the client has gone or stays silent.
  std::size_t read_some(std::span<char> bytes);
  bool write(std::string_view bytes);
  /// Discards what the client still sends, for a while: closing on unread data would destroy its answer.
  void finish();

  void cut() const;
  /// Clock::time_point::max() while it is not waiting for the client. Waits add up until a request or an
  /// answer begins or 64 KiB have passed, so a trickle does not hide them.
  Clock::time_point waiting_since() const { return waiting_since_; }

 private:
  bool await(short events, Clock::time_point since);
  void count_passed(std::size_t bytes);
  std::size_t receive(std::span<char> bytes, Clock::time_point since);

  io::Descriptor socket_;
  Clock::duration patience_;
  std::string unread_;  // what came with the last head
  Clock::duration waited_{};
  std::size_t passed_bytes_ = 0;
  std::atomic<Clock::time_point> waiting_since_ = Clock::time_point::max();
};

}  // namespace tactus::service::http
