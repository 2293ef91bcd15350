// One thread reads the ROUTER and sorts packets into the links' inboxes. Replies go straight to the socket,
// under a mutex, which saves each image a switch of threads.
#include <sys/eventfd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>

#include "io/fail.hpp"
#include "io/mrd/configuration.hpp"
#include "io/net/zmq_port.hpp"
#include "kernels/scope_exit.hpp"

namespace tactus::io {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

bool begins_with(const Packet& packet, mrd::MessageId id) {
  return packet.bytes.size() >= sizeof(id) && mrd::Message(packet.bytes).id() == id;
}

}  // namespace

class ZmqIngest::Router {
 public:
  Router(const ZmqOptions& options, const LinkLimits& limits, ServeClient serve)
      : limits_(limits),
        serve_(std::move(serve)),
        note_refusal_(options.note_refusal),
        port_(zmq::socket_type::router, options, [this] { wake(); }) {
    constexpr int kQueuedMessages = 32;
    zmq::socket_t& socket = port_.socket();
    socket.set(zmq::sockopt::router_mandatory, true);
    socket.set(zmq::sockopt::router_handover, true);
    socket.set(zmq::sockopt::sndhwm, kQueuedMessages);
    socket.set(zmq::sockopt::rcvhwm, kQueuedMessages);
    socket.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(limits.messages.bytes));
    if (!wake_.is_open()) fail("ZeroMQ cannot be set up ({})", describe_errno(errno));
    port_.bind();
    reader_ = std::jthread([this](const std::stop_token& stop) { read(stop); });
  }

  ~Router() {
    reader_.request_stop();
    wake();
    reader_.join();
    clients_ = {};
  }

 private:
  /// Its data are guarded by the router's `mutex_`.
  class Dealer final : public Link {
   public:
    Dealer(Router& router, std::string some_identity, ZmqConnection some_connection)
        : identity(std::move(some_identity)), connection(some_connection), router_(router) {}

    std::optional<Packet> receive(Duration patience) override {
      std::unique_lock lock(router_.mutex_);
      changed.wait_for(lock, patience, [this] { return !inbox.empty() || has_gone || has_overflowed; });
      if (!inbox.empty()) return take();
      if (std::exchange(has_overflowed, false)) {
        fail("the sender is {} MiB ahead, and ZeroMQ cannot slow it alone; pace it, or use the MRD port",
             router_.limits_.backlog_bytes / kMebibyte);
      }
      if (has_gone) throw LinkLost();
      return std::nullopt;
    }

    bool send(const SharedBytes& message, Duration patience) override {
      for (const Clock::time_point end = Clock::now() + patience; !offer(message);
           std::this_thread::sleep_for(1ms)) {
        if (is_lost() || Clock::now() > end) return false;
      }
      return true;
    }

    bool offer(const SharedBytes& message) override {
      if (is_unreachable) return false;
      const int failure = router_.send(identity, message);
      if (failure == EHOSTUNREACH) is_unreachable = true;
      return failure == 0;
    }

    bool has_more() const override { return announced > taken_; }
    bool is_lost() const override { return is_unreachable; }

    void set_live(bool live) override {
      const std::lock_guard lock(router_.mutex_);
      is_live = live;
      router_.has_room_.notify_one();
    }

    void skip_scan(Duration patience) override {
      std::unique_lock lock(router_.mutex_);
      has_overflowed = false;
      while (changed.wait_for(lock, patience, [this] { return !inbox.empty() || has_gone; }) &&
             !inbox.empty()) {
        if (mrd::begins_scan(inbox.front().bytes) || begins_with(take(), mrd::MessageId::kClose)) return;
      }
    }

    bool retire() override {
      const std::lock_guard lock(router_.mutex_);
      if (inbox.empty()) router_.forget(*this);
      return inbox.empty();
    }

    const std::string identity;
    const ZmqConnection connection;
    std::deque<Packet> inbox;
    std::size_t backlog_bytes = 0;
    Clock::time_point last_arrival;
    bool is_live = false;
    bool is_disconnected = false;
    bool has_gone = false;  ///< and its last packet is in the inbox
    bool has_overflowed = false;
    std::atomic<bool> is_unreachable = false;
    std::condition_variable changed;
    std::atomic<std::uint64_t> announced = 0;  ///< packets, counted once the mutex is free for their receiver

   private:
    Packet take() {
      Packet packet = std::move(inbox.front());
      inbox.pop_front();
      ++taken_;
      backlog_bytes -= packet.footprint_bytes();
      router_.has_room_.notify_one();
      return packet;
    }

    Router& router_;
    std::uint64_t taken_ = 0;
  };

  void wake() { eventfd_write(wake_.get(), 1); }

  /// Returns 0, or the error's number.
  int send(const std::string& identity, const SharedBytes& message) {
    const std::lock_guard lock(socket_mutex_);
    zmq::socket_t& socket = port_.socket();
    // Any use of the socket may take the signal that the reader waits for.
    const ScopeExit signal([&] {
      int events = 0;
      std::size_t bytes = sizeof(events);
      if (zmq_getsockopt(socket.handle(), ZMQ_EVENTS, &events, &bytes) != 0 || (events & ZMQ_POLLIN) != 0)
        wake();
    });
    if (zmq_send(socket.handle(), identity.data(), identity.size(), ZMQ_SNDMORE | ZMQ_DONTWAIT) < 0)
      return zmq_errno();
    return socket.send(as_zmq_message(message), zmq::send_flags::dontwait) ? 0 : EAGAIN;
  }

  void read(const std::stop_token& stop) {
    std::array<zmq_pollitem_t, 2> watched{
        {{nullptr, signal_descriptor(), ZMQ_POLLIN, 0}, {nullptr, wake_.get(), ZMQ_POLLIN, 0}}};
    while (!stop.stop_requested()) {
      if (read_message()) continue;
      end_disconnected();
      constexpr int kTidyingMs = 1000;
      while (Clock::now() < polls_until_ && zmq_poll(watched.data(), watched.size(), 0) == 0)
        std::this_thread::yield();
      if (zmq_poll(watched.data(), watched.size(), kTidyingMs) == 0) clients_.count_running();
      if (eventfd_t wakes = 0; watched[1].revents != 0 && eventfd_read(wake_.get(), &wakes) == 0)
        mark_disconnected();
    }
  }

  int signal_descriptor() {
    const std::lock_guard lock(socket_mutex_);
    return port_.socket().get(zmq::sockopt::fd);
  }

  /// False if none is waiting.
  bool read_message() {
    std::unique_lock lock(socket_mutex_);
    zmq::message_t identity;
    if (zmq_msg_recv(identity.handle(), port_.socket().handle(), ZMQ_DONTWAIT) < 0)
      return zmq_errno() == EINTR;
    for (bool has_more = identity.more(); has_more;) {
      const auto part = std::make_shared<zmq::message_t>();
      if (!lock) lock.lock();
      if (zmq_msg_recv(part->handle(), port_.socket().handle(), ZMQ_DONTWAIT) < 0) continue;
      lock.unlock();
      has_more = part->more();
      if (!part->empty())
        deliver(identity.to_string(), ZmqConnection::of(*part), {part, part->to_string_view(), Clock::now()});
    }
    return true;
  }

  void deliver(const std::string& identity, const ZmqConnection& connection, Packet packet) {
    std::unique_lock lock(mutex_);
    const auto known = dealers_.find(identity);
    const bool is_new = known == dealers_.end() || known->second->connection.number != connection.number;
    if (is_new && !welcome(identity, connection, packet)) return;
    const std::shared_ptr<Dealer> dealer = dealers_.at(identity);
    dealer->last_arrival = packet.arrival;
    dealer->has_overflowed |= !dealer->inbox.empty() && dealer->backlog_bytes > limits_.backlog_bytes;
    if (dealer->is_live) polls_until_ = packet.arrival + limits_.polling;
    const bool is_taken = !dealer->has_overflowed;
    if (is_taken) {
      dealer->backlog_bytes += packet.footprint_bytes();
      dealer->inbox.push_back(std::move(packet));
    }
    const bool pauses = should_pause_for(*dealer);
    lock.unlock();
    if (is_taken) ++dealer->announced;
    dealer->changed.notify_one();
    if (pauses) pause_for(*dealer);
  }

  /// Only briefly while there is a newcomer, who may be about to turn out live.
  void pause_for(const Dealer& ahead) {
    for (const Clock::time_point end = Clock::now() + 1s; Clock::now() < end;) {
      std::unique_lock lock(mutex_);
      if (has_room_.wait_for(lock, 5ms, [&] { return !should_pause_for(ahead); })) return;
      if (port_.connections().has_other_since(ahead.connection, Clock::now() - 500ms)) return;
    }
  }

  /// A ROUTER cannot slow one sender but by not reading, which slows all. Live scans never pay for that, and
  /// other senders only once memory runs short.
  bool should_pause_for(const Dealer& ahead) const {
    if (ahead.backlog_bytes < std::min(32 * kMebibyte, limits_.backlog_bytes / 4)) return false;
    const bool runs_short = ahead.backlog_bytes > limits_.backlog_bytes / 2;
    if (ahead.is_live && !runs_short) return false;  // its frames would age before their arrival is noted
    return std::none_of(dealers_.begin(), dealers_.end(), [&](const auto& entry) {
      const Dealer& other = *entry.second;
      return &other != &ahead &&
             (other.is_live || (!runs_short && ahead.last_arrival - other.last_arrival < 2s));
    });
  }

  bool welcome(const std::string& identity, const ZmqConnection& connection, const Packet& first) {
    if (const auto replaced = dealers_.extract(identity)) {
      replaced.mapped()->is_unreachable = true;  // Its replies would go to the new connection.
      end(*replaced.mapped());
    }
    try {
      if (clients_.count_running() >= limits_.connections)
        fail("the limit of {} connections is reached", limits_.connections);
      const auto dealer = std::make_shared<Dealer>(*this, identity, connection);
      clients_.start([this, dealer] {
        const ScopeExit leave([&] {
          const std::lock_guard lock(mutex_);
          forget(*dealer);
        });
        serve_(*dealer);
      });
      dealer->is_disconnected = port_.connections().has_ended(connection);
      dealers_[identity] = dealer;
      return true;
    } catch (const std::exception& refusal) {
      if (!mrd::begins_scan(first.bytes)) return false;
      note_refusal_("a ZeroMQ client", refusal.what());
      send(identity, text_message(fmt::format("ERROR {}", refusal.what())));
      send(identity, close_message());
      return false;
    }
  }

  void forget(const Dealer& dealer) {
    std::erase_if(dealers_, [&](const auto& entry) { return entry.second.get() == &dealer; });
    has_room_.notify_one();
  }

  static void end(Dealer& dealer) {
    dealer.has_gone = true;
    dealer.changed.notify_one();
  }

  void mark_disconnected() {
    const std::lock_guard lock(mutex_);
    for (const auto& [identity, dealer] : dealers_)
      dealer->is_disconnected = port_.connections().has_ended(dealer->connection);
  }

  /// Call it when the socket is empty, and so has nothing more from them.
  void end_disconnected() {
    const std::lock_guard lock(mutex_);
    std::erase_if(dealers_, [](const auto& entry) {
      if (entry.second->is_disconnected) end(*entry.second);
      return entry.second->is_disconnected;
    });
  }

  const LinkLimits limits_;
  const ServeClient serve_;
  const NoteRefusal note_refusal_;

  Descriptor wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex socket_mutex_;
  ZmqPort port_;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::map<std::string, std::shared_ptr<Dealer>> dealers_;

  // The reader's own.
  Clock::time_point polls_until_;
  ThreadGroup clients_;
  std::jthread reader_;
};

ZmqIngest::ZmqIngest(const ZmqOptions& options, const LinkLimits& limits, ServeClient serve)
    : router_(std::make_unique<Router>(options, limits, std::move(serve))) {}

ZmqIngest::~ZmqIngest() = default;

}  // namespace tactus::io
