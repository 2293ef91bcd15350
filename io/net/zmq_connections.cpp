#include "io/net/zmq_connections.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <zmq_addon.hpp>

#include "io/fail.hpp"

namespace tactus::io {

ZmqConnection ZmqConnection::of(zmq::message_t& message) {
  const char* user_id = zmq_msg_gets(message.handle(), "User-Id");
  return {user_id == nullptr ? 0 : std::strtoull(user_id, nullptr, 10),
          zmq_msg_get(message.handle(), ZMQ_SRCFD)};
}

ZmqConnections::ZmqConnections(zmq::context_t& context, zmq::socket_t& server, const ZmqOptions& options,
                               std::function<void()> on_end)
    : options_(options),
      on_end_(std::move(on_end)),
      handshakes_(context, zmq::socket_type::rep),
      events_(context, zmq::socket_type::pair),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  handshakes_.set(zmq::sockopt::linger, 0);
  handshakes_.bind("inproc://zeromq.zap.01");
  server.set(zmq::sockopt::zap_domain, "tactus");
  if (!stop_signal_.is_open() || zmq_socket_monitor(server.handle(), "inproc://events",
                                                    ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) != 0)
    fail("ZeroMQ cannot be set up ({})", describe_errno(errno));
  events_.set(zmq::sockopt::linger, 0);
  events_.set(zmq::sockopt::rcvhwm, 0);  // A full queue would block ZeroMQ's thread.
  events_.connect("inproc://events");
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

bool ZmqConnections::has_ended(const ZmqConnection& connection) const {
  if (connection.descriptor < 0) return true;  // ZeroMQ gives none if the peer had gone when it was accepted.
  const std::lock_guard lock(mutex_);
  const auto end = last_number_at_end_.find(connection.descriptor);
  return end != last_number_at_end_.end() && connection.number <= end->second;
}

bool ZmqConnections::has_other_since(const ZmqConnection& known,
                                     std::chrono::steady_clock::time_point time) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      open_since_, [&](const auto& open) { return open.first != known.descriptor && open.second > time; });
}

void ZmqConnections::watch(const std::stop_token& stop) {
  const std::stop_callback signal(stop, [this] { eventfd_write(stop_signal_.get(), 1); });
  std::array<zmq_pollitem_t, 3> watched{{{handshakes_.handle(), 0, ZMQ_POLLIN, 0},
                                         {events_.handle(), 0, ZMQ_POLLIN, 0},
                                         {nullptr, stop_signal_.get(), ZMQ_POLLIN, 0}}};
  while (!stop.stop_requested()) {
    zmq_poll(watched.data(), watched.size(), -1);
    read_events();
    answer_handshake();
  }
}

void ZmqConnections::read_events() {
  for (zmq::message_t part; zmq_msg_recv(part.handle(), events_.handle(), ZMQ_DONTWAIT) >= 0;) {
    if (!part.more()) continue;  // The last part is the endpoint's name.
    std::uint16_t event = 0;
    std::int32_t descriptor = 0;
    std::memcpy(&event, part.data(), sizeof(event));
    std::memcpy(&descriptor, part.data<char>() + sizeof(event), sizeof(descriptor));
    const std::lock_guard lock(mutex_);
    if (event == ZMQ_EVENT_ACCEPTED) {
      open_since_[descriptor] = std::chrono::steady_clock::now();
    } else {
      open_since_.erase(descriptor);
      last_number_at_end_[descriptor] = last_number_;
      if (on_end_) on_end_();
    }
  }
}

void ZmqConnections::answer_handshake() {
  enum Field { kVersion, kRequest, kDomain, kAddress, kIdentity, kMechanism, kKey, kFields };
  std::vector<zmq::message_t> request;
  try {
    if (!zmq::recv_multipart(handshakes_, std::back_inserter(request), zmq::recv_flags::dontwait)) return;
  } catch (const zmq::error_t&) {
    return;  // A signal has interrupted it.
  }
  request.resize(kFields);
  // ZeroMQ reports an end before it closes the descriptor, so the end of its last user is in the queue by
  // now.
  read_events();
  const std::string number = std::to_string(++last_number_);
  const bool is_admitted = is_allowed(request[kKey]);
  if (!is_admitted)
    options_.note_refusal(request[kAddress].to_string(), "its key is not one of the clients'");
  const std::array<zmq::const_buffer, 6> reply{zmq::str_buffer("1.0"),
                                               zmq::buffer(request[kRequest].to_string_view()),
                                               is_admitted ? zmq::str_buffer("200") : zmq::str_buffer("400"),
                                               zmq::const_buffer(), zmq::buffer(number)};
  zmq::send_multipart(handshakes_, reply);
}

/// Without this check, knowing the service's public key would be enough.
bool ZmqConnections::is_allowed(const zmq::message_t& public_key) const {
  constexpr std::size_t kKeyBytes = 32;
  if (!options_.keys) return true;
  if (public_key.size() != kKeyBytes) return false;
  std::array<char, 41> text{};
  zmq_z85_encode(text.data(), public_key.data<std::uint8_t>(), kKeyBytes);
  return std::ranges::count(options_.keys->clients, text.data()) > 0;
}

}  // namespace tactus::io
