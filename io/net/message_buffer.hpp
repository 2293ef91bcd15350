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

  /// Where the next bytes go, of a message that is longer than what is received. Throws LinkLost if the
  /// client has been pushed out.
  std::span<char> room(std::size_t claimed_bytes);
  /// So many have been put there.
  void add(std::size_t count);
  Packet take();

 private:
  ConnectionLimit::Place& place_;
  std::shared_ptr<char[]> bytes_;
  std::size_t room_bytes_ = 0;
  std::size_t received_bytes_ = 0;
  std::size_t largest_bytes_ = 0;  ///< of a whole message so far
};

}  // namespace tactus::io
