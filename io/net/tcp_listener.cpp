#include "io/net/tcp_listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "io/fail.hpp"
#include "io/net/client_connection.hpp"
#include "io/net/socket_writer.hpp"

namespace tactus::io {
namespace {

using namespace std::chrono_literals;

void switch_on(int socket, int level, int option) {
  const int on = 1;
  if (setsockopt(socket, level, option, &on, sizeof(on)) != 0)
    fail("a socket cannot be set up ({})", describe_errno(errno));
}

}  // namespace

Descriptor try_to_listen(const sockaddr_storage& address, socklen_t address_bytes) {
  Descriptor listening(socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  switch_on(listening.get(), SOL_SOCKET, SO_REUSEADDR);
  if (bind(listening.get(), reinterpret_cast<const sockaddr*>(&address), address_bytes) == 0 &&
      listen(listening.get(), SOMAXCONN) == 0)
    return listening;
  return Descriptor();
}

Descriptor listen_on(const TcpOptions& options) {
  const auto address = IpAddress::parse(options.address);
  if (!address)
    fail<UsageError>("{:?} is no IP address; give one such as 127.0.0.1 or 0.0.0.0", options.address);
  Descriptor listening = try_to_listen(address->with_port(options.port), sizeof(sockaddr_storage));
  if (listening.is_open()) return listening;
  if (errno == EADDRINUSE)
    fail("port {} is in use; stop the program that has it, or choose another with {}", options.port,
         options.flag);
  fail("cannot listen on {} port {} ({})", options.address, options.port, describe_errno(errno));
}

bool await_readable(int socket, std::chrono::nanoseconds patience) {
  pollfd watched{socket, POLLIN, 0};
  const auto patience_ms = std::chrono::ceil<std::chrono::milliseconds>(std::max(patience, 0ns));
  return poll(&watched, 1, static_cast<int>(patience_ms.count())) > 0;
}

TcpListener::TcpListener(Descriptor socket, TcpOptions options, Serve serve)
    : options_(std::move(options)),
      serve_(std::move(serve)),
      socket_(std::move(socket)),
      acceptor_([this](const std::stop_token& stop) { accept_clients(stop); }) {}

TcpListener::~TcpListener() {
  acceptor_.request_stop();
  shutdown(socket_.get(), SHUT_RDWR);
}

void TcpListener::accept_clients(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    clients_.count_running();
    if (!await_readable(socket_.get(), 1s)) continue;
    sockaddr_storage peer{};
    socklen_t size = sizeof(peer);
    Descriptor client(accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC));
    if (!client.is_open()) {
      std::this_thread::sleep_for(10ms);  // descriptors may have run out
      continue;
    }
    const bool is_tcp = peer.ss_family != AF_UNIX;
    const std::string name = is_tcp ? IpAddress::of(peer).text() : "this machine";
    try {
      if (is_tcp && !options_.allowed.allows(IpAddress::of(peer))) fail("it is not in the allow-list");
      admit(std::move(client), name, is_tcp);
    } catch (const std::exception& refusal) {
      options_.note_refusal(name, refusal.what());
    }
  }
}

void TcpListener::admit(Descriptor socket, const std::string& peer, bool is_tcp) {
  struct Held {
    Held(Descriptor some_socket, ConnectionLimit& limit, std::function<void()> on_loss)
        : socket(std::move(some_socket)), place(limit, std::move(on_loss)) {}

    Descriptor socket;
    ConnectionLimit::Place place;  // It goes first, so that it never shuts down a later user of the number.
  };
  const int number = socket.get();
  if (is_tcp) {
    switch_on(number, IPPROTO_TCP, TCP_NODELAY);
    switch_on(number, SOL_SOCKET, SO_KEEPALIVE);
  }
  auto held = std::make_unique<Held>(std::move(socket), limit_, [this, number, peer] {
    send_farewell(number);
    shutdown(number, SHUT_RDWR);
    options_.note_refusal(peer, kPushedOut);
  });
  while (!held->place.take()) {
    if (options_.waits_for_place) continue;
    send_farewell(number);
    throw Error(limit_of_connections_text(options_.connections));
  }
  clients_.start([this, peer, client = std::move(held)] {
    serve_({client->socket.get(), peer, client->place});
  });
}

void TcpListener::send_farewell(int socket) const {
  // Otherwise it could land in the middle of an image.
  if (unconfirmed_bytes(socket) == 0)
    send(socket, options_.farewell.data(), options_.farewell.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace tactus::io
