#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <stdexcept>

#include "io/system/descriptor.hpp"

namespace tactus {

/// Of the loopback address.
inline int free_port() {
  const io::Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in place{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof(place);
  auto* address = reinterpret_cast<sockaddr*>(&place);
  if (bind(probe.get(), address, size) != 0 || getsockname(probe.get(), address, &size) != 0)
    throw std::runtime_error("no port is free");
  return ntohs(place.sin_port);
}

}  // namespace tactus
