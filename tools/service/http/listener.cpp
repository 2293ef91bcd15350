#include "tools/service/http/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "io/net/tcp_listener.hpp"

namespace tactus::service::http {

using namespace std::chrono_literals;

Listener::Listener(const Config& config, std::function<void(Connection&)> serve)
    : serve_(std::move(serve)),
      most_clients_(config.limits.connections),
      patience_(std::min(config.limits.idle_seconds, 30)),
      socket_(io::listen_on({config.http_address, config.http_port, "--http-port"})),
      acceptor_([this](const std::stop_token& stop) { accept_all(stop); }) {}

Listener::~Listener() {
  acceptor_.request_stop();
  shutdown(socket_.get(), SHUT_RDWR);
  acceptor_.join();
  for (const std::weak_ptr<Connection>& client : clients_) {
    if (const auto connection = client.lock()) connection->cut();
  }
}

int Listener::port() const {
  sockaddr_in6 address{};  // IPv4's has its port in the same place
  socklen_t length = sizeof(address);
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin6_port);
}

void Listener::accept_all(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const bool has_caller = io::await_readable(socket_.get(), 1s);
    threads_.count_running();
    std::erase_if(clients_, [](const std::weak_ptr<Connection>& client) { return client.expired(); });
    if (!has_caller || stop.stop_requested()) continue;
    io::Descriptor socket(make_room() ? accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)
                                      : -1);
    if (!socket.is_open()) {
      std::this_thread::sleep_for(5ms);  // the caller stays in the system's queue
      continue;
    }
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    try {
      auto connection = std::make_shared<Connection>(std::move(socket), patience_);
      clients_.push_back(connection);
      threads_.start([this, owned = std::move(connection)] { serve_(*owned); });
    } catch (const std::exception&) {
      // There is no thread to be had, and the client sees its connection close.
    }
  }
}

bool Listener::make_room() {
  constexpr auto kLeastWait = 250ms;  // a client that has just connected gets to send its request
  if (std::ssize(clients_) < most_clients_) return true;
  std::shared_ptr<Connection> slowest;
  Connection::Clock::time_point earliest = Connection::Clock::now() - kLeastWait;
  for (const std::weak_ptr<Connection>& client : clients_) {
    const auto connection = client.lock();
    if (!connection) return false;  // it has just ended
    if (const auto since = connection->waiting_since(); since < earliest) {
      earliest = since;
      slowest = connection;
    }
  }
  if (slowest) slowest->cut();
  return false;
}

}  // namespace tactus::service::http
