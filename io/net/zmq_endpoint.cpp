#include "io/net/zmq_endpoint.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <zmq.h>

#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <filesystem>

#include "io/fail.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::io {
namespace {

/// `host` is an address, `*`, or the name of a network interface.
std::optional<IpAddress> address_to_bind(const std::string& host) {
  if (const auto address = IpAddress::parse(host == "*" ? "0.0.0.0" : host)) return address;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return std::nullopt;
  const ScopeExit release([&] { freeifaddrs(interfaces); });
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_name != host || entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET)
      continue;
    sockaddr_storage storage{};
    std::memcpy(&storage, entry->ifa_addr, sizeof(sockaddr_in));
    return IpAddress::of(storage);
  }
  return std::nullopt;
}

Descriptor listen_at_host(const std::string& place, const ZmqOptions& options) {
  const std::size_t colon = place.rfind(':');
  const std::optional<IpAddress> address = address_to_bind(place.substr(0, colon));
  const std::string_view digits = std::string_view(place).substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (!address) fail_to_bind(options, ENODEV);
  if (error != std::errc() || end != digits.end()) fail_to_bind(options, EINVAL);
  return try_to_listen(address->with_port(port), sizeof(sockaddr_storage));
}

bool has_listener(const sockaddr_un& address) {
  const Descriptor trial(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
         errno != ECONNREFUSED;
}

Descriptor listen_at_path(const std::string& path, const ZmqOptions& options) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof(address.sun_path)) fail_to_bind(options, ENAMETOOLONG);
  if (path.empty()) fail_to_bind(options, EINVAL);
  path.copy(address.sun_path, path.size());
  if (std::error_code ignored; path.starts_with('@')) {
    address.sun_path[0] = '\0';  // an abstract name
  } else if (std::filesystem::is_socket(path, ignored) && !has_listener(address)) {
    std::filesystem::remove(path, ignored);  // an earlier service has left it
  }
  sockaddr_storage storage{};
  std::memcpy(&storage, &address, sizeof(address));
  return try_to_listen(storage, offsetof(sockaddr_un, sun_path) + path.size());
}

}  // namespace

Descriptor listen_at_endpoint(const ZmqOptions& options) {
  constexpr std::size_t kSchemeLetters = 6;
  const bool is_tcp = options.endpoint.starts_with("tcp://");
  if (!is_tcp && !options.endpoint.starts_with("ipc://")) fail_to_bind(options, EPROTONOSUPPORT);
  const std::string place = options.endpoint.substr(kSchemeLetters);
  Descriptor socket = is_tcp ? listen_at_host(place, options) : listen_at_path(place, options);
  if (!socket.is_open()) fail_to_bind(options, errno);
  return socket;
}

void fail_to_bind(const ZmqOptions& options, int error) {
  if (error == EADDRINUSE)
    fail("{} is in use; stop the program that has it, or choose another with {}", options.endpoint,
         options.flag);
  fail<UsageError>("{} cannot be {:?} ({}); give an endpoint such as tcp://127.0.0.1:5555", options.flag,
                   options.endpoint, zmq_strerror(error));
}

}  // namespace tactus::io
