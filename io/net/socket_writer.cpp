#include "io/net/socket_writer.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "io/limits.hpp"

namespace tactus::io {

bool write_to_socket(int socket, const WireBytes& bytes) {
  std::string_view head = bytes.head;
  std::string_view body = *bytes.body;
  while (!head.empty() || !body.empty()) {
    // NOLINTBEGIN(cppcoreguidelines-pro-type-const-cast): sendmsg only reads them
    std::array<iovec, 2> pieces{
        {{const_cast<char*>(head.data()), head.size()}, {const_cast<char*>(body.data()), body.size()}}};
    // NOLINTEND(cppcoreguidelines-pro-type-const-cast)
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    const ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent <= 0) continue;
    const std::size_t of_head = std::min<std::size_t>(sent, head.size());
    head.remove_prefix(of_head);
    body.remove_prefix(sent - of_head);
  }
  return true;
}

int unconfirmed_bytes(int socket) {
  int bytes = 0;
  ioctl(socket, SIOCOUTQ, &bytes);
  return bytes;
}

SocketWriter::~SocketWriter() {
  shutdown(socket_, SHUT_WR);
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  changed_.notify_all();
}

bool SocketWriter::send(Encode encode, std::size_t bytes, std::chrono::nanoseconds patience) {
  constexpr std::size_t kMostBytes = 64 * kMebibyte;
  constexpr std::size_t kOverheadBytes = 256;
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, patience, [&] { return is_closed_ || queued_bytes_ < kMostBytes; }) ||
      is_closed_)
    return false;
  queue_.push_back({std::move(encode), bytes + kOverheadBytes});
  queued_bytes_ += queue_.back().bytes;
  lock.unlock();
  changed_.notify_all();
  return true;
}

bool SocketWriter::offer(Encode encode, std::size_t burst) {
  std::unique_lock lock(mutex_);
  if (is_closed_ || queue_.size() >= few_messages_ * burst) return false;
  queue_.push_back({std::move(encode), 0});
  lock.unlock();
  changed_.notify_all();
  return true;
}

void SocketWriter::end_with(std::vector<Encode> last) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_closed_, true)) return;
  for (Encode& encode : last) queue_.push_back({std::move(encode), 0});
  changed_.notify_all();
}

void SocketWriter::flush(const std::function<bool()>& gives_up) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kPatience(5);
  std::unique_lock lock(mutex_);
  for (Clock::time_point end = Clock::now() + kPatience;
       !queue_.empty() && !has_ended_ && !gives_up() && Clock::now() < end;) {
    const std::size_t left = queue_.size();
    changed_.wait_for(lock, std::chrono::milliseconds(100));
    if (queue_.size() < left) end = Clock::now() + kPatience;
  }
}

bool SocketWriter::is_closed() const {
  const std::lock_guard lock(mutex_);
  return is_closed_;
}

bool SocketWriter::has_delivered(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::int64_t delivered = written_bytes_ - unconfirmed_bytes(socket_);
  if (std::cmp_less(delivered - delivered_bytes_, bytes)) return false;
  delivered_bytes_ = delivered;
  return true;
}

void SocketWriter::write_all() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return has_ended_ || is_closed_ || !queue_.empty(); });
    if (has_ended_ || queue_.empty()) break;
    Encode encode = std::exchange(queue_.front().encode, nullptr);
    lock.unlock();
    WireBytes bytes = encode();
    const bool is_written = write_to_socket(socket_, bytes);
    const auto count = std::ssize(bytes.head) + std::ssize(*bytes.body);
    // An image goes back to its pool here, without the lock.
    bytes = {};
    encode = nullptr;
    lock.lock();
    written_bytes_ += count;
    queued_bytes_ -= queue_.front().bytes;
    queue_.pop_front();
    has_ended_ |= !is_written;
    changed_.notify_all();
  }
  shutdown(socket_, SHUT_WR);
  is_closed_ = has_ended_ = true;
  changed_.notify_all();
}

}  // namespace tactus::io
