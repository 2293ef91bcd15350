#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <zmq_addon.hpp>

#include "io/fail.hpp"
#include "io/net/zmq_endpoint.hpp"

namespace tactus::io {

/// Answers for the handshakes in a context (ZeroMQ's RFC 27), on a thread of its own. Without it, knowing the
/// service's public key would be enough.
class KeyCheck {  // NOLINT(misc-use-internal-linkage): it is a member of ZmqPublisher::Socket
 public:
  KeyCheck(zmq::context_t& context, std::vector<std::string> clients, NoteRefusal note_refusal)
      : clients_(std::move(clients)),
        note_refusal_(std::move(note_refusal)),
        handshakes_(context, zmq::socket_type::rep),
        stop_signal_(eventfd(0, EFD_CLOEXEC)) {
    if (!stop_signal_.is_open()) fail("ZeroMQ cannot be set up ({})", describe_errno(errno));
    handshakes_.set(zmq::sockopt::linger, 0);
    handshakes_.bind("inproc://zeromq.zap.01");
    thread_ = std::jthread([this](const std::stop_token& stop) { answer_all(stop); });
  }

 private:
  void answer_all(const std::stop_token& stop) {
    const std::stop_callback signal(stop, [this] { eventfd_write(stop_signal_.get(), 1); });
    std::array<zmq_pollitem_t, 2> watched{
        {{handshakes_.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, stop_signal_.get(), ZMQ_POLLIN, 0}}};
    while (!stop.stop_requested()) {
      zmq_poll(watched.data(), watched.size(), -1);
      answer();
    }
  }

  void answer() {
    enum Field { kVersion, kRequest, kDomain, kAddress, kIdentity, kMechanism, kKey, kFields };
    std::vector<zmq::message_t> request;
    try {
      if (!zmq::recv_multipart(handshakes_, std::back_inserter(request), zmq::recv_flags::dontwait)) return;
    } catch (const zmq::error_t&) {
      return;  // A signal has interrupted it.
    }
    request.resize(kFields);
    const bool is_admitted = is_allowed(request[kKey]);
    if (!is_admitted) note_refusal_(request[kAddress].to_string(), kUnknownKey);
    const std::array<zmq::const_buffer, 6> reply{
        zmq::str_buffer("1.0"), zmq::buffer(request[kRequest].to_string_view()),
        is_admitted ? zmq::str_buffer("200") : zmq::str_buffer("400")};
    zmq::send_multipart(handshakes_, reply);
  }

  bool is_allowed(const zmq::message_t& public_key) const {
    constexpr std::size_t kPublicKeyBytes = 32;
    if (public_key.size() != kPublicKeyBytes) return false;
    std::array<char, 41> text{};
    zmq_z85_encode(text.data(), public_key.data<std::uint8_t>(), kPublicKeyBytes);
    return std::ranges::count(clients_, text.data()) > 0;
  }

  const std::vector<std::string> clients_;
  const NoteRefusal note_refusal_;
  zmq::socket_t handshakes_;
  Descriptor stop_signal_;
  std::jthread thread_;
};

namespace {

/// The message shares the bytes, and does not copy them.
zmq::message_t as_zmq_message(const SharedBytes& bytes) {
  auto owner = std::make_unique<SharedBytes>(bytes);
  const auto release = [](void* /*data*/, void* held) { delete static_cast<SharedBytes*>(held); };
  zmq::message_t message(const_cast<char*>(bytes->data()), bytes->size(), release,
                         owner.get());  // ZeroMQ only reads the bytes.
  std::ignore = owner.release();
  return message;
}

}  // namespace

struct ZmqPublisher::Socket {
  /// With several threads, a subscriber does not wait for another's image.
  static constexpr int kIoThreads = 4;

  std::mutex mutex;
  zmq::context_t context{kIoThreads};
  /// It outlasts the socket, which would let everyone in if nobody answered the handshakes.
  std::optional<KeyCheck> key_check;
  zmq::socket_t socket{context, zmq::socket_type::pub};
};

ZmqPublisher::ZmqPublisher(const ZmqOptions& options) : socket_(std::make_unique<Socket>()) {
  constexpr int kLingerMs = 1000;
  constexpr int kQueuedMessages = 64;
  constexpr std::int64_t kMostSubscriptionBytes = 1024;
  zmq::socket_t& socket = socket_->socket;
  socket.set(zmq::sockopt::linger, kLingerMs);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::ipv6, options.endpoint.find('[') != std::string::npos);
  socket.set(zmq::sockopt::sndhwm, kQueuedMessages);
  socket.set(zmq::sockopt::maxmsgsize, kMostSubscriptionBytes);
  if (options.keys) {
    socket_->key_check.emplace(socket_->context, options.keys->clients, options.note_refusal);
    socket.set(zmq::sockopt::zap_domain, "tactus");
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, options.keys->secret);
  }
  if (zmq_bind(socket.handle(), options.endpoint.c_str()) != 0) fail_to_bind(options, zmq_errno());
}

ZmqPublisher::~ZmqPublisher() = default;

void ZmqPublisher::publish(const SharedBytes& message) {
  const std::lock_guard lock(socket_->mutex);
  socket_->socket.send(as_zmq_message(message), zmq::send_flags::dontwait);
}

}  // namespace tactus::io
