#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "io/net/connection_limit.hpp"
#include "io/stream/packet.hpp"

namespace tactus::io {

/// Collects a connection's messages, one at a time. Its memory grows with the bytes that have come, and not
/// with those that are claimed.
class MessageBuffer {
 public:
  explicit MessageBuffer(ConnectionLimit::Place& place) : place_(place) {}

  std::string_view received() const { return {bytes_.get(), received_bytes_}; }
  std::span<char> changeable() { return {bytes_.get(), received_bytes_}; }

  /// Returns the room for the next bytes of a message that is longer than what has come. Throws
  /// ConnectionLost if the client has been pushed out.
  std::span<char> room(std::size_t claimed_bytes);
  /// Says that so many bytes have been put into the room.
  void add(std::size_t count);
  Packet take();

 private:
  ConnectionLimit::Place& place_;
  std::shared_ptr<char[]> bytes_;
  std::size_t room_bytes_ = 0;
  std::size_t received_bytes_ = 0;
  std::size_t largest_bytes_ = 0;  ///< the largest whole message so far
};

}  // namespace tactus::io
