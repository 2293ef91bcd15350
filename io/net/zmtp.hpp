// A ROUTER of libzmq can stop reading only from all of its peers at once, and puts no bound on their number
// or on the parts of a message. So the service reads each DEALER's connection by itself.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/net/curve.hpp"
#include "io/net/message_buffer.hpp"
#include "io/net/socket_writer.hpp"
#include "io/net/tcp_listener.hpp"
#include "io/net/zeromq.hpp"

namespace tactus::io {

/// A ROUTER's side of one connection, in ZeroMQ's wire protocol ZMTP 3.1 (RFC 37). Whatever ends the
/// connection throws an Error. One thread may read while another encodes.
class ZmtpConnection {
 public:
  struct Frame {
    Packet packet;
    bool is_command;
  };

  /// Returns when the handshake is over.
  ZmtpConnection(const AcceptedClient& client, const ZmqOptions& options, std::size_t most_bytes);

  /// The id is empty unless the client has chosen one.
  const std::string& routing_id() const { return routing_id_; }
  bool knows_heartbeats() const { return knows_heartbeats_; }

  /// Waits for the next frame.
  Frame read();
  /// Whether `read` would find something.
  bool is_readable() const;
  /// The results have to be written in the order of the calls.
  WireBytes encode(const SharedBytes& content, bool is_command = false);

 private:
  void exchange_greetings();
  void shake_hands(const std::string& peer, const ZmqOptions& options);
  void take_metadata(std::string_view metadata);

  /// Leaves the frame in `message_`, and returns its flags.
  unsigned read_frame(std::size_t most_bytes);
  Packet read_command();
  std::string read_exactly(std::size_t count);
  std::size_t read_some(std::span<char> bytes);
  void write_command(std::string command) const;

  const int socket_;
  const std::size_t most_bytes_;
  std::optional<CurveServer> curve_;
  std::string routing_id_;
  bool knows_heartbeats_ = false;
  MessageBuffer message_;
  std::array<char, 8192> ahead_{};  ///< Reading ahead lets a small message take one system call.
  std::string_view unread_;         ///< the unread part of `ahead_`
};

/// Returns the answer if the command is a PING.
std::optional<std::string> answer_to_heartbeat(std::string_view command);
/// An answer to no PING in particular.
inline constexpr std::string_view kPong = "\4PONG";

}  // namespace tactus::io
