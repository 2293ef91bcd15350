#include "io/net/tcp_connection.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace tactus::io {
namespace {

SocketWriter::Encode as_it_is(const SharedBytes& message) {
  return [message] { return WireBytes{{}, message}; };
}

}  // namespace

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::optional<Packet> TcpConnection::receive(std::chrono::nanoseconds patience) {
  const Clock::time_point end = Clock::now() + patience;
  while (!has_ended_) {
    const std::size_t size = mrd::message_size(message_.received(), limits_);
    if (size == message_.received().size()) {
      place_.begin_work();
      return message_.take();
    }
    const std::span<char> room = message_.room(size);
    const ssize_t count = recv(socket_, room.data(), room.size(), MSG_DONTWAIT);
    if (count > 0) {
      message_.add(count);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      has_ended_ = true;
    } else if (!await_readable(socket_, end - Clock::now())) {
      if (patience > 0s && writer_.has_delivered(ConnectionLimit::kProgressBytes)) place_.note_progress();
      return std::nullopt;
    }
  }
  throw place_.is_held() ? ConnectionLost() : ConnectionLost(kPushedOut);
}

bool TcpConnection::has_more() const { return await_readable(socket_, 0s); }

bool TcpConnection::send(const SharedBytes& message, std::chrono::nanoseconds patience) {
  return writer_.send(as_it_is(message), message->size(), patience);
}

bool TcpConnection::offer(const SharedBytes& message) { return writer_.offer(as_it_is(message)); }

void TcpConnection::end_with(const std::string& text) {
  writer_.end_with({as_it_is(text_message(text)), as_it_is(close_message())});
}

void TcpConnection::end_after_failure(std::chrono::nanoseconds patience,
                                      const std::function<bool()>& gives_up) {
  // Closing with unread data would reset the connection, and the client might never see the cause.
  constexpr auto kMostTime = 5s;
  std::array<char, 1 << 16> unread{};
  for (const Clock::time_point end = Clock::now() + kMostTime; !has_ended_;) {
    has_ended_ = Clock::now() > end || gives_up() || !await_readable(socket_, patience) ||
                 recv(socket_, unread.data(), unread.size(), 0) <= 0;
  }
}

}  // namespace tactus::io
