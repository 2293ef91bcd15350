#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "io/net/client_connection.hpp"
#include "io/net/zmtp.hpp"

namespace tactus::io {

/// What the DEALERs of a port share.
struct DealerPort {
  const ClientLimits limits;
  const NoteRefusal note_refusal;
  /// A DEALER that loses its place here stays connected, and takes another with its next message.
  ConnectionLimit clients{limits.connections, 0};
  std::atomic<std::size_t> queued_bytes = 0;
};

/// A ZeroMQ client. A thread reads ahead, so that a frame's arrival is noted while the one before is at work.
/// When it is far enough ahead it stops, which slows this sender alone.
class DealerConnection final : public ClientConnection {
 public:
  DealerConnection(const AcceptedClient& client, ZmtpConnection& connection, DealerPort& port);
  ~DealerConnection() override;

  std::optional<Packet> receive(std::chrono::nanoseconds patience) override;
  bool has_more() const override { return announced_ > taken_; }
  bool send(const SharedBytes& message, std::chrono::nanoseconds patience) override;
  bool offer(const SharedBytes& message) override { return writer_.offer(encoder(message)); }
  bool is_lost() const override { return writer_.is_closed(); }
  void end_with(const std::string& text) override;
  void flush(const std::function<bool()>& gives_up) override { writer_.flush(gives_up); }

  void set_live(bool is_live) override;
  void await_client(Phase phase) override;
  void note_progress() override;
  /// Clients take the end of their connection for the end of the service.
  bool ends_when_idle() const override { return false; }

 private:
  SocketWriter::Encode encoder(const SharedBytes& message, bool is_command = false);
  void read_all(const std::stop_token& stop);
  void poll_while_live() const;
  void await_room(const std::stop_token& stop);

  // These need the mutex.
  bool has_room() const;
  bool await_packet(std::unique_lock<std::mutex>& lock, std::chrono::nanoseconds patience);
  Packet take();

  const AcceptedClient& client_;
  ZmtpConnection& connection_;
  DealerPort& port_;
  ConnectionLimit::Place place_{port_.clients};

  std::mutex mutex_;
  std::condition_variable has_packet_;
  std::condition_variable_any has_room_;
  std::deque<Packet> inbox_;
  std::size_t queued_bytes_ = 0;
  Phase phase_ = Phase::kIdle;
  std::atomic<bool> is_live_ = false;
  bool has_gone_ = false;  ///< whether the client has gone, and its last packet is in the inbox
  /// Packets are counted here once the mutex is free for their receiver.
  std::atomic<std::uint64_t> announced_ = 0;
  std::uint64_t taken_ = 0;

  SocketWriter writer_;
  std::jthread reader_;
};

}  // namespace tactus::io
