#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <zmq.hpp>

#include "tools/service/keys.hpp"

namespace tactus::client {

using Clock = std::chrono::steady_clock;

/// A DEALER socket to the service, for one thread. Failures are Errors that name the endpoint.
class Connection {
 public:
  /// Returns once the service has answered the handshake.
  Connection(const std::string& endpoint, const std::optional<service::ClientKeys>& keys);
  ~Connection() { stop_monitor(); }

  /// Returns false if there is no room, and then leaves `message` as it was.
  bool try_send(zmq::message_t& message) {
    return dealer_.send(message, zmq::send_flags::dontwait).has_value();
  }
  /// Returns false if nothing has come. Throws if nothing more can come.
  bool try_receive(zmq::message_t& message);
  /// Returns early when there is something to receive, or if `to_send` when there is room.
  void wait_until(Clock::time_point end, bool to_send = false);

 private:
  /// Returns the number of the monitor's next event, or 0 if there is none.
  int next_event();
  void stop_monitor() { zmq_socket_monitor(dealer_.handle(), nullptr, 0); }

  std::string endpoint_;
  bool is_lost_ = false;
  zmq::context_t context_;
  zmq::socket_t events_{context_, zmq::socket_type::pair};
  zmq::socket_t dealer_{context_, zmq::socket_type::dealer};
};

}  // namespace tactus::client
