#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <zmq.hpp>

#include "io/descriptor.hpp"
#include "io/net/zeromq.hpp"

namespace tactus::io {

/// The connection that a message came over.
struct ZmqConnection {
  static ZmqConnection of(zmq::message_t& message);

  std::uint64_t number = 0;  ///< No other connection of the socket has it.
  int descriptor = -1;       ///< A later connection or file may have it by the time that the message is read.
};

/// Admits the connections of a server socket, numbers them, and tells which have ended. It has its own
/// thread.
///
/// ZeroMQ names an ended connection only by its descriptor, and may do so before its messages are read. So
/// each connection gets a number in its handshake, which its messages carry as their ZAP user id (RFC 27).
/// The end of a descriptor ends exactly those of its connections that have a number by then.
class ZmqConnections {
 public:
  /// `server` is not bound yet. Stop its monitor and close it before this object goes. `on_end` is called
  /// after a connection has ended.
  ZmqConnections(zmq::context_t& context, zmq::socket_t& server, const ZmqOptions& options,
                 std::function<void()> on_end);

  bool has_ended(const ZmqConnection& connection) const;
  /// Whether a connection other than `known` was made after `time` and is still open.
  bool has_other_since(const ZmqConnection& known, std::chrono::steady_clock::time_point time) const;

 private:
  void watch(const std::stop_token& stop);
  void read_events();
  void answer_handshake();
  bool is_allowed(const zmq::message_t& public_key) const;

  const ZmqOptions& options_;
  const std::function<void()> on_end_;
  zmq::socket_t handshakes_;
  zmq::socket_t events_;
  Descriptor stop_signal_;
  std::uint64_t last_number_ = 0;

  // The keys of both maps are descriptors, which bounds their size.
  mutable std::mutex mutex_;
  std::map<int, std::uint64_t> last_number_at_end_;
  std::map<int, std::chrono::steady_clock::time_point> open_since_;

  std::jthread watcher_;
};

}  // namespace tactus::io
