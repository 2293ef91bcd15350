#include "tools/client/connection.hpp"

#include <poll.h>

#include <array>
#include <cstring>

#include "io/fail.hpp"

namespace tactus::client {

Connection::Connection(const std::string& endpoint, const std::optional<service::ClientKeys>& keys)
    : endpoint_(endpoint) {
  constexpr const char* kEvents = "inproc://events";
  dealer_.set(zmq::sockopt::linger, 200);
  dealer_.set(zmq::sockopt::sndhwm, 256);
  // A host that vanishes closes no connection.
  dealer_.set(zmq::sockopt::heartbeat_ivl, 1000);
  dealer_.set(zmq::sockopt::heartbeat_timeout, 15'000);
  if (keys) {
    dealer_.set(zmq::sockopt::curve_serverkey, keys->service_key);
    dealer_.set(zmq::sockopt::curve_publickey, keys->public_key);
    dealer_.set(zmq::sockopt::curve_secretkey, keys->secret_key);
  }
  constexpr int kWatched = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
  if (zmq_socket_monitor(dealer_.handle(), kEvents, kWatched) != 0) throw zmq::error_t();
  events_.connect(kEvents);
  try {
    dealer_.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
    dealer_.connect(endpoint);
  } catch (const zmq::error_t& error) {
    io::fail<UsageError>("{:?} is no endpoint ({}); write it as tcp://HOST:PORT", endpoint, error.what());
  }

  zmq::pollitem_t event{events_.handle(), 0, ZMQ_POLLIN, 0};
  zmq::poll(&event, 1, std::chrono::seconds(2));
  const int number = next_event();
  if (number == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return;
  stop_monitor();
  if (number == 0) io::fail("no service answers at {}; start `tactus serve`, or check --to", endpoint_);
  io::fail("{} refuses the connection; check that it is the ingest endpoint, and {}", endpoint_,
           keys ? "that the keys are this service's" : "pass --keys if the service has keys");
}

int Connection::next_event() {
  zmq::message_t event;
  zmq::message_t address;
  if (!events_.recv(event, zmq::recv_flags::dontwait) || !events_.recv(address)) return 0;
  std::uint16_t number = 0;
  std::memcpy(&number, event.data(), sizeof(number));
  return number;
}

bool Connection::try_receive(zmq::message_t& message) {
  if (dealer_.recv(message, zmq::recv_flags::dontwait)) return true;
  if (is_lost_) io::fail("the service at {} has gone in the middle of the scan; see its log", endpoint_);
  return false;
}

void Connection::wait_until(Clock::time_point end, bool to_send) {
  // zmq_poll counts whole milliseconds. These descriptors only tell of changes since a socket was last asked.
  is_lost_ = is_lost_ || next_event() == ZMQ_EVENT_DISCONNECTED;
  const int wanted = ZMQ_POLLIN | (to_send ? ZMQ_POLLOUT : 0);
  if ((dealer_.get(zmq::sockopt::events) & wanted) != 0 || is_lost_) return;
  std::array<pollfd, 2> watched{
      {{dealer_.get(zmq::sockopt::fd), POLLIN, 0}, {events_.get(zmq::sockopt::fd), POLLIN, 0}}};
  const std::chrono::nanoseconds left = std::max(end - Clock::now(), Clock::duration{});
  const timespec patience{left.count() / std::nano::den, left.count() % std::nano::den};
  ppoll(watched.data(), watched.size(), &patience, nullptr);
}

}  // namespace tactus::client
