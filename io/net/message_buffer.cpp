#include "io/net/message_buffer.hpp"

#include <algorithm>
#include <utility>

#include "io/net/client_connection.hpp"

namespace tactus::io {
namespace {

/// A message up to this size needs no reservation.
constexpr std::size_t kUnreservedBytes = 1 << 18;

}  // namespace

std::span<char> MessageBuffer::room(std::size_t claimed_bytes) {
  constexpr std::size_t kAnyHeaderBytes = 512;
  if (received_bytes_ == room_bytes_ || (room_bytes_ == kAnyHeaderBytes && claimed_bytes > room_bytes_)) {
    // Only a client's first large frame is thus copied.
    const std::size_t credible_bytes = std::max({kUnreservedBytes, 2 * largest_bytes_, 4 * received_bytes_});
    const std::size_t bytes = std::clamp(claimed_bytes, kAnyHeaderBytes, credible_bytes);
    if (bytes > kUnreservedBytes && !place_.reserve(bytes)) throw ConnectionLost(kPushedOut);
    std::shared_ptr<char[]> larger = std::make_unique_for_overwrite<char[]>(bytes);
    std::copy_n(bytes_.get(), received_bytes_, larger.get());
    bytes_ = std::move(larger);
    room_bytes_ = bytes;
  }
  return std::span(bytes_.get(), std::min(room_bytes_, claimed_bytes)).subspan(received_bytes_);
}

void MessageBuffer::add(std::size_t count) {
  if (received_bytes_ % ConnectionLimit::kProgressBytes + count >= ConnectionLimit::kProgressBytes)
    place_.note_progress();
  received_bytes_ += count;
}

Packet MessageBuffer::take() {
  const std::string_view whole = received();
  largest_bytes_ = std::max(largest_bytes_, std::exchange(received_bytes_, 0));
  if (std::exchange(room_bytes_, 0) > kUnreservedBytes) place_.reserve(0);
  return {std::move(bytes_), whole, std::chrono::steady_clock::now()};
}

}  // namespace tactus::io
