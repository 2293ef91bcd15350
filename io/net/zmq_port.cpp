#include "io/net/zmq_port.hpp"

#include <mutex>

#include "io/fail.hpp"

namespace tactus::io {

ZmqPort::ZmqPort(zmq::socket_type type, ZmqOptions options, std::function<void()> on_connection_end)
    : options_(std::move(options)), socket_(context_, type) {
  constexpr int kLingerMs = 1000;
  socket_.set(zmq::sockopt::linger, kLingerMs);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::ipv6, options_.endpoint.find('[') != std::string::npos);
  connections_.emplace(context_, socket_, options_, std::move(on_connection_end));
  if (!options_.keys) return;
  socket_.set(zmq::sockopt::curve_server, true);
  socket_.set(zmq::sockopt::curve_secretkey, options_.keys->secret);
}

// An event that nobody reads would block ZeroMQ's thread.
ZmqPort::~ZmqPort() { zmq_socket_monitor(socket_.handle(), nullptr, 0); }

void ZmqPort::bind() {
  if (zmq_bind(socket_.handle(), options_.endpoint.c_str()) == 0) return;
  if (zmq_errno() == EADDRINUSE)
    fail("{} is in use; stop the program that has it, or choose another with {}", options_.endpoint,
         options_.flag);
  fail<UsageError>("{} cannot be {:?} ({}); give an endpoint such as tcp://127.0.0.1:5555", options_.flag,
                   options_.endpoint, zmq_strerror(zmq_errno()));
}

zmq::message_t as_zmq_message(const SharedBytes& bytes) {
  auto owner = std::make_unique<SharedBytes>(bytes);
  const auto release = [](void* /*data*/, void* held) { delete static_cast<SharedBytes*>(held); };
  zmq::message_t message(const_cast<char*>(bytes->data()), bytes->size(), release,
                         owner.get());  // it only reads
  std::ignore = owner.release();
  return message;
}

struct ZmqPublisher::Socket {
  explicit Socket(const ZmqOptions& options) : port(zmq::socket_type::pub, options) {}

  std::mutex mutex;
  ZmqPort port;
};

ZmqPublisher::ZmqPublisher(const ZmqOptions& options) : socket_(std::make_unique<Socket>(options)) {
  constexpr int kQueuedMessages = 64;
  constexpr std::int64_t kMostSubscriptionBytes = 1024;
  socket_->port.socket().set(zmq::sockopt::sndhwm, kQueuedMessages);
  socket_->port.socket().set(zmq::sockopt::maxmsgsize, kMostSubscriptionBytes);
  socket_->port.bind();
}

ZmqPublisher::~ZmqPublisher() = default;

void ZmqPublisher::publish(const SharedBytes& message) {
  const std::lock_guard lock(socket_->mutex);
  socket_->port.socket().send(as_zmq_message(message), zmq::send_flags::dontwait);
}

}  // namespace tactus::io
