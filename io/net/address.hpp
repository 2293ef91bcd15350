#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tactus::io {

/// An IPv6 address, which holds IPv4 as ::ffff:a.b.c.d.
struct IpAddress {
  /// Returns nothing unless the text is an address, or localhost. No name is looked up.
  static std::optional<IpAddress> parse(std::string text);
  static IpAddress of(const sockaddr_storage& socket_address);

  bool is_v4() const;
  bool is_loopback() const;
  sockaddr_storage with_port(int port) const;
  std::string text() const;

  std::array<std::uint8_t, 16> bytes{};
};

/// Whether only this machine can reach a ZeroMQ endpoint.
bool is_local_endpoint(const std::string& endpoint);

/// Allows loopback, and the addresses and networks that are given.
class AllowList {
 public:
  /// Entries look like 10.0.0.7 or 192.168.2.0/24. Throws UsageError.
  explicit AllowList(const std::vector<std::string>& entries = {});

  bool allows(const IpAddress& address) const;

 private:
  struct Network {
    IpAddress address;
    int bits;
  };
  std::vector<Network> networks_;
};

}  // namespace tactus::io
