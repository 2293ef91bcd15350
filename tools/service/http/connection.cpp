#include "tools/service/http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "tools/service/http/api_error.hpp"

namespace tactus::service::http {

std::string Connection::read_head() {
  constexpr std::size_t kMostBytes = 16'384;
  constexpr std::string_view kEnd = "\r\n\r\n";
  const Clock::time_point since = Clock::now();
  place_.note_progress();
  std::array<char, 4096> piece{};
  std::size_t end = 0;
  while ((end = unread_.find(kEnd)) > kMostBytes) {
    if (unread_.size() >= kMostBytes + kEnd.size())
      refuse(Status::kBadRequest, "the request's headers are above the limit of {} bytes", kMostBytes);
    const std::size_t count = receive(piece, since);
    if (count == 0) return {};
    unread_.append(piece.data(), count);
  }
  std::string head = unread_.substr(0, end + kEnd.size());
  unread_.erase(0, head.size());
  return head;
}

std::size_t Connection::read_some(std::span<char> bytes) {
  if (unread_.empty()) return receive(bytes, Clock::now());
  const std::size_t count = unread_.copy(bytes.data(), bytes.size());
  unread_.erase(0, count);
  return count;
}

bool Connection::write(std::string_view bytes) {
  place_.note_progress();
  while (!bytes.empty()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) {
      bytes.remove_prefix(count);
      count_passed(count);
    } else if (errno != EAGAIN || !await(POLLOUT, Clock::now())) {
      return false;
    }
  }
  return true;
}

void Connection::finish() {
  shutdown(socket_, SHUT_WR);
  std::string discarded(1 << 16, '\0');
  const Clock::time_point since = Clock::now();
  while (receive(discarded, since) > 0) {
  }
}

bool Connection::await(short events, Clock::time_point since) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(since + patience_ - Clock::now());
  if (left.count() <= 0) return false;
  pollfd wanted{socket_, events, 0};
  place_.await_client(io::Phase::kIdle);
  const int ready = poll(&wanted, 1, static_cast<int>(left.count()));
  const bool is_worth_trying = ready > 0 || (ready < 0 && errno == EINTR);
  place_.begin_work();
  return is_worth_trying;
}

/// Only whole requests and large pieces count as progress, so that a trickle keeps no place.
void Connection::count_passed(std::size_t bytes) {
  passed_bytes_ += bytes;
  if (passed_bytes_ < io::ConnectionLimit::kProgressBytes) return;
  passed_bytes_ = 0;
  place_.note_progress();
}

std::size_t Connection::receive(std::span<char> bytes, Clock::time_point since) {
  while (await(POLLIN, since)) {
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count > 0) count_passed(count);
    if (count >= 0) return count;
    if (errno != EAGAIN) break;
  }
  return 0;
}

}  // namespace tactus::service::http
