#pragma once

#include <zmq.hpp>

#include "io/net/zmq_connections.hpp"

namespace tactus::io {

/// A server's socket with a context of its own. With keys, only their owners get in.
class ZmqPort {
 public:
  /// `on_connection_end` is called on another thread.
  ZmqPort(zmq::socket_type type, ZmqOptions options, std::function<void()> on_connection_end = {});
  ~ZmqPort();

  zmq::socket_t& socket() { return socket_; }
  const ZmqConnections& connections() const { return *connections_; }
  /// Set the socket's options first.
  void bind();

 private:
  static constexpr int kIoThreads =
      4;  ///< so that a readout does not queue behind another scan's X-ray frame

  ZmqOptions options_;
  zmq::context_t context_{kIoThreads};
  /// It outlasts the socket, which would let everyone in if nobody answered the handshakes.
  std::optional<ZmqConnections> connections_;
  zmq::socket_t socket_;
};

/// Shares the bytes.
zmq::message_t as_zmq_message(const SharedBytes& bytes);

}  // namespace tactus::io
