#include "io/net/dealer_connection.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

namespace tactus::io {

using namespace std::chrono_literals;

DealerConnection::DealerConnection(const AcceptedClient& client, ZmtpConnection& connection, DealerPort& port)
    : client_(client),
      connection_(connection),
      port_(port),
      writer_(client.socket, 32),
      reader_([this](const std::stop_token& stop) { read_all(stop); }) {
  client_.place.await_client(Phase::kConfigured);
}

DealerConnection::~DealerConnection() {
  reader_.request_stop();
  shutdown(client_.socket, SHUT_RDWR);
  reader_.join();
  port_.queued_bytes -= queued_bytes_;
}

std::optional<Packet> DealerConnection::receive(std::chrono::nanoseconds patience) {
  std::unique_lock lock(mutex_);
  if (!await_packet(lock, patience)) {
    if (has_gone_) throw client_.place.is_held() ? ConnectionLost() : ConnectionLost(kPushedOut);
    if (patience > 0s && phase_ != Phase::kIdle && !place_.is_held()) throw Error(kPushedOut);
    return std::nullopt;
  }
  Packet packet = take();
  lock.unlock();
  has_room_.notify_one();
  client_.place.begin_work();
  place_.begin_work();
  if (place_.take()) return packet;
  const std::string refusal = limit_of_connections_text(port_.limits.connections);
  port_.note_refusal(client_.peer, refusal);
  throw Error(refusal);
}

bool DealerConnection::send(const SharedBytes& message, std::chrono::nanoseconds patience) {
  return writer_.send(encoder(message), message->size(), patience);
}

void DealerConnection::end_with(const std::string& text) {
  writer_.end_with({encoder(text_message(text)), encoder(close_message())});
}

void DealerConnection::set_live(bool is_live) {
  const std::lock_guard lock(mutex_);
  is_live_ = is_live;
  has_room_.notify_one();
}

void DealerConnection::await_client(Phase phase) {
  place_.await_client(phase);
  // Among the open connections, a ZeroMQ client is thus told from one that has not even said hello.
  client_.place.await_client(std::max(phase, Phase::kConfigured));
  const std::lock_guard lock(mutex_);
  phase_ = phase;
}

void DealerConnection::note_progress() {
  place_.note_progress();
  client_.place.note_progress();
}

SocketWriter::Encode DealerConnection::encoder(const SharedBytes& message, bool is_command) {
  return [&connection = connection_, message, is_command] { return connection.encode(message, is_command); };
}

void DealerConnection::read_all(const std::stop_token& stop) {
  try {
    for (; !stop.stop_requested(); await_room(stop)) {
      poll_while_live();
      auto [packet, is_command] = connection_.read();
      if (is_command) {
        if (const auto pong = answer_to_heartbeat(packet.bytes)) writer_.offer(encoder(share(*pong), true));
      } else if (!packet.bytes.empty()) {
        std::unique_lock lock(mutex_);
        queued_bytes_ += packet.footprint_bytes();
        port_.queued_bytes += packet.footprint_bytes();
        inbox_.push_back(std::move(packet));
        lock.unlock();
        ++announced_;
        has_packet_.notify_one();
      }
    }
  } catch (const std::exception&) {
    // The client has gone, or has broken the protocol or the limit of a message. Then it has to connect anew.
    shutdown(client_.socket, SHUT_RDWR);
  }
  const std::lock_guard lock(mutex_);
  has_gone_ = true;
  has_packet_.notify_one();
}

void DealerConnection::poll_while_live() const {
  const auto end = std::chrono::steady_clock::now() + port_.limits.polling;
  while (is_live_ && std::chrono::steady_clock::now() < end && !connection_.is_readable())
    std::this_thread::yield();
}

void DealerConnection::await_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!has_room_.wait_for(lock, stop, 250ms, [this] { return has_room(); }) && !stop.stop_requested()) {
    // The client's heartbeats are stuck behind its data. It takes anything as a sign of life.
    if (connection_.knows_heartbeats()) writer_.offer(encoder(share(std::string(kPong)), true));
  }
}

bool DealerConnection::has_room() const {
  const ClientLimits& limits = port_.limits;
  if (queued_bytes_ < kMebibyte / 4) return true;
  if (port_.queued_bytes >= limits.memory_bytes) return false;
  // A live scan's frames would age before their arrival is noted.
  return queued_bytes_ <
         (is_live_ ? limits.backlog_bytes : std::min(32 * kMebibyte, limits.backlog_bytes / 4));
}

bool DealerConnection::await_packet(std::unique_lock<std::mutex>& lock, std::chrono::nanoseconds patience) {
  if (patience > 0s) has_packet_.wait_for(lock, patience, [this] { return !inbox_.empty() || has_gone_; });
  return !inbox_.empty();
}

Packet DealerConnection::take() {
  Packet packet = std::move(inbox_.front());
  inbox_.pop_front();
  ++taken_;
  queued_bytes_ -= packet.footprint_bytes();
  port_.queued_bytes -= packet.footprint_bytes();
  return packet;
}

}  // namespace tactus::io
