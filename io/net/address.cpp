#include "io/net/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

constexpr int kV4Start = 12;
constexpr IpAddress kAnyV4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

bool agree(const IpAddress& a, const IpAddress& b, int bits) {
  for (int bit = 0; bit < bits; ++bit) {
    if (((a.bytes[bit / 8] ^ b.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string text) {
  if (text == "localhost") text = "127.0.0.1";
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  IpAddress address = kAnyV4;
  if (inet_pton(AF_INET, text.c_str(), &address.bytes[kV4Start]) == 1) return address;
  if (inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

IpAddress IpAddress::of(const sockaddr_storage& socket_address) {
  IpAddress address = kAnyV4;
  if (socket_address.ss_family == AF_INET) {
    std::memcpy(&address.bytes[kV4Start], &reinterpret_cast<const sockaddr_in&>(socket_address).sin_addr,
                sizeof(in_addr));
  } else {
    std::memcpy(address.bytes.data(), &reinterpret_cast<const sockaddr_in6&>(socket_address).sin6_addr,
                sizeof(in6_addr));
  }
  return address;
}

bool IpAddress::is_v4() const { return agree(*this, kAnyV4, 8 * kV4Start); }

bool IpAddress::is_loopback() const {
  return is_v4() ? bytes[kV4Start] == 127 : std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

sockaddr_storage IpAddress::with_port(int port) const {
  sockaddr_storage storage{};
  if (is_v4()) {
    sockaddr_in v4{AF_INET, htons(port), {}, {}};
    std::memcpy(&v4.sin_addr, &bytes[kV4Start], sizeof(in_addr));
    std::memcpy(&storage, &v4, sizeof(v4));
  } else {
    sockaddr_in6 v6{AF_INET6, htons(port), 0, {}, 0};
    std::memcpy(&v6.sin6_addr, bytes.data(), sizeof(in6_addr));
    std::memcpy(&storage, &v6, sizeof(v6));
  }
  return storage;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kV4Start : 0], text.data(), text.size());
  return text.data();
}

bool is_local_endpoint(const std::string& endpoint) {
  constexpr std::string_view kTcp = "tcp://";
  if (endpoint.starts_with("ipc://")) return true;
  if (!endpoint.starts_with(kTcp)) return false;
  const std::string place = endpoint.substr(kTcp.size());
  const auto address = IpAddress::parse(place.substr(0, place.rfind(':')));
  return address && address->is_loopback();
}

AllowList::AllowList(const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) {
    const std::size_t slash = entry.find('/');
    const auto address = IpAddress::parse(entry.substr(0, slash));
    const int most_bits = address && address->is_v4() ? 32 : 128;
    const double bits =
        slash == std::string::npos ? most_bits : parse_number(entry.substr(slash + 1)).value_or(-1);
    if (!address || bits < 0 || bits > most_bits || bits != static_cast<int>(bits))
      fail<UsageError>("allow takes addresses and networks such as 10.0.0.7 or 192.168.2.0/24, not {:?}",
                       entry);
    networks_.push_back({*address, 128 - most_bits + static_cast<int>(bits)});
  }
}

bool AllowList::allows(const IpAddress& address) const {
  return address.is_loopback() ||
         std::any_of(networks_.begin(), networks_.end(),
                     [&](const Network& network) { return agree(network.address, address, network.bits); });
}

}  // namespace tactus::io
