#pragma once

#include "io/net/client_connection.hpp"
#include "io/net/message_buffer.hpp"
#include "io/net/socket_writer.hpp"
#include "io/net/tcp_listener.hpp"

namespace tactus::io {

/// MRD over TCP, as the stock clients speak it. It reads only when asked, which is what slows a sender.
class TcpConnection final : public ClientConnection {
 public:
  TcpConnection(const AcceptedClient& client, const mrd::MessageLimits& limits)
      : socket_(client.socket), place_(client.place), limits_(limits), message_(place_), writer_(socket_) {}

  std::optional<Packet> receive(std::chrono::nanoseconds patience) override;
  bool has_more() const override;
  bool send(const SharedBytes& message, std::chrono::nanoseconds patience) override;
  bool offer(const SharedBytes& message) override;
  bool is_lost() const override { return writer_.is_closed(); }
  void end_with(const std::string& text) override;
  void flush(const std::function<bool()>& gives_up) override { writer_.flush(gives_up); }

  void await_client(Phase phase) override { place_.await_client(phase); }
  void note_progress() override { place_.note_progress(); }
  /// No later message can be found in the stream, so this ends the connection.
  void end_after_failure(std::chrono::nanoseconds patience, const std::function<bool()>& gives_up) override;
  bool ends_when_idle() const override { return true; }

 private:
  int socket_;
  ConnectionLimit::Place& place_;
  mrd::MessageLimits limits_;
  MessageBuffer message_;
  bool has_ended_ = false;
  SocketWriter writer_;
};

}  // namespace tactus::io
