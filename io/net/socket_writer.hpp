#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/stream/packet.hpp"

namespace tactus::io {

/// What goes on the wire for a message.
struct WireBytes {
  std::string head;
  SharedBytes body;
};

/// Waits until all is written. Returns false if the connection has ended.
bool write_to_socket(int socket, const WireBytes& bytes);

/// Writes messages to a socket on a thread of its own, so that a slow reader holds up nobody.
class SocketWriter {
 public:
  /// The writer calls this when the message's turn has come.
  using Encode = std::function<WireBytes()>;

  /// `few_messages` is for `offer`.
  explicit SocketWriter(int socket, std::size_t few_messages = 4)
      : socket_(socket), few_messages_(few_messages), thread_([this] { write_all(); }) {}
  /// Ends the socket's sending side, whatever is left.
  ~SocketWriter();

  // These return false if the message is not taken.

  /// Waits that long while 64 MiB are queued.
  bool send(Encode encode, std::size_t bytes, std::chrono::nanoseconds patience);
  /// Takes the message only if few are queued, or few bursts if messages come so many at once.
  bool offer(Encode encode, std::size_t burst = 1);

  /// Returns at once. No message is taken after these, and behind them the sending side ends.
  void end_with(std::vector<Encode> last);
  /// Waits while the reader takes a message every few seconds, or until `gives_up` says so.
  void flush(const std::function<bool()>& gives_up);
  /// Whether no more messages are taken.
  bool is_closed() const;
  /// Whether the reader's system has confirmed that many bytes since this was last true.
  bool has_delivered(std::size_t bytes);

 private:
  struct Queued {
    Encode encode;
    std::size_t bytes;
  };

  void write_all();

  const int socket_;
  const std::size_t few_messages_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Queued> queue_;
  std::size_t queued_bytes_ = 0;
  std::int64_t written_bytes_ = 0;
  std::int64_t delivered_bytes_ = 0;
  bool is_closed_ = false;
  bool has_ended_ = false;
  std::jthread thread_;
};

/// Returns how much has been written to a socket, and not yet confirmed by the other side.
int unconfirmed_bytes(int socket);

}  // namespace tactus::io
