#include "io/net/zmtp.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <utility>

#include "io/text/text.hpp"

namespace tactus::io {
namespace {

using namespace std::string_view_literals;

constexpr unsigned kLongFrame = 2;
constexpr unsigned kCommandFrame = 4;
constexpr char kSealedCommand = 2;  ///< among the flags within a CURVE message
constexpr std::string_view kReadyName = "\5READY";
constexpr std::string_view kRouterMetadata = "\13Socket-Type\0\0\0\6ROUTER\10Identity\0\0\0\0"sv;

void require_of_zmtp(bool holds) {
  if (!holds) throw Error("the client is no DEALER of ZeroMQ 4");
}

std::uint64_t big_endian_number(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

/// Takes a field that follows its own length.
std::string_view take_counted(std::string_view& rest, std::size_t length_bytes) {
  require_of_zmtp(rest.size() >= length_bytes);
  const std::uint64_t length = big_endian_number(rest.substr(0, length_bytes));
  require_of_zmtp(rest.size() - length_bytes >= length);
  const std::string_view field = rest.substr(length_bytes, length);
  rest.remove_prefix(length_bytes + length);
  return field;
}

WireBytes zmtp_frame(SharedBytes body, unsigned flags) {
  if (body->size() <= 0xff) return {{static_cast<char>(flags), static_cast<char>(body->size())}, body};
  std::string head(1 + sizeof(std::uint64_t), static_cast<char>(flags | kLongFrame));
  boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(&head[1]), body->size());
  return {std::move(head), std::move(body)};
}

}  // namespace

ZmtpConnection::ZmtpConnection(const AcceptedClient& client, const ZmqOptions& options,
                               std::size_t most_bytes)
    : socket_(client.socket), most_bytes_(most_bytes), message_(client.place) {
  if (options.keys) curve_.emplace(options.keys->secret);
  exchange_greetings();
  shake_hands(client.peer, options);
}

void ZmtpConnection::exchange_greetings() {
  constexpr std::size_t kSignatureBytes = 10;
  constexpr std::size_t kMechanismBytes = 20;
  constexpr std::size_t kRestBytes = 32;
  std::string mechanism = curve_ ? "CURVE" : "NULL";
  mechanism.resize(kMechanismBytes);
  std::string rest(kRestBytes, '\0');
  rest.front() = curve_ ? 1 : 0;  // as the server
  if (!write_to_socket(socket_, {std::string("\xff\0\0\0\0\0\0\0\1\x7f\3\1"sv), share(mechanism + rest)}))
    throw ConnectionLost();

  const std::string signature = read_exactly(kSignatureBytes);
  require_of_zmtp(signature.front() == '\xff' && (signature.back() & 1) != 0);
  const std::uint64_t version = big_endian_number(read_exactly(2));
  require_of_zmtp(version >= 0x300 && read_exactly(kMechanismBytes) == mechanism);
  knows_heartbeats_ = version >= 0x301;
  read_exactly(kRestBytes);
}

void ZmtpConnection::shake_hands(const std::string& peer, const ZmqOptions& options) {
  if (!curve_ || !options.keys) {
    const Packet ready = read_command();
    require_of_zmtp(ready.bytes.starts_with(kReadyName));
    take_metadata(ready.bytes.substr(kReadyName.size()));
    return write_command(std::string(kReadyName).append(kRouterMetadata));
  }
  write_command(curve_->welcome(read_command().bytes));
  const CurveServer::Initiation initiation = curve_->read_initiate(read_command().bytes);
  // Without this check, knowing the service's public key would be enough.
  if (std::ranges::count(options.keys->clients, initiation.client_key) == 0) {
    options.note_refusal(peer, kUnknownKey);
    write_command(std::string("\5ERROR\3").append("400"));
    throw Error(kUnknownKey);
  }
  take_metadata(initiation.metadata);
  write_command(curve_->ready(kRouterMetadata));
}

void ZmtpConnection::take_metadata(std::string_view metadata) {
  std::string_view type;
  while (!metadata.empty()) {
    const std::string name = lower_case(take_counted(metadata, 1));
    const std::string_view value = take_counted(metadata, 4);
    if (name == "socket-type") type = value;
    if (name == "identity") routing_id_ = value;
  }
  require_of_zmtp(type == "DEALER" || type == "REQ" || type == "ROUTER");
}

ZmtpConnection::Frame ZmtpConnection::read() {
  const unsigned flags = read_frame(most_bytes_ + (curve_ ? CurveServer::kOverheadBytes : 0));
  if (!curve_) return {message_.take(), (flags & kCommandFrame) != 0};
  const std::string_view content = curve_->open(message_.changeable());
  Packet packet = message_.take();
  packet.bytes = content.substr(1);
  return {std::move(packet), (content.front() & kSealedCommand) != 0};
}

bool ZmtpConnection::is_readable() const {
  pollfd watched{socket_, POLLIN, 0};
  return !unread_.empty() || poll(&watched, 1, 0) != 0;
}

WireBytes ZmtpConnection::encode(const SharedBytes& content, bool is_command) {
  if (!curve_) return zmtp_frame(content, is_command ? kCommandFrame : 0);
  return zmtp_frame(share(curve_->seal(is_command ? kSealedCommand : '\0', *content)), 0);
}

unsigned ZmtpConnection::read_frame(std::size_t most_bytes) {
  const unsigned flags = big_endian_number(read_exactly(1));
  const std::uint64_t size = big_endian_number(read_exactly((flags & kLongFrame) != 0 ? 8 : 1));
  if (size > most_bytes) throw Error("a message is above the limit");
  while (message_.received().size() < size) message_.add(read_some(message_.room(size)));
  return flags;
}

Packet ZmtpConnection::read_command() {
  constexpr std::size_t kMostBytes = 1 << 16;
  read_frame(kMostBytes);
  return message_.take();
}

std::string ZmtpConnection::read_exactly(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) rest = rest.subspan(read_some(rest));
  return bytes;
}

std::size_t ZmtpConnection::read_some(std::span<char> bytes) {
  while (unread_.empty()) {
    const bool is_direct = bytes.size() >= ahead_.size();
    const std::span<char> target = is_direct ? bytes : std::span<char>(ahead_);
    const ssize_t count = recv(socket_, target.data(), target.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw ConnectionLost();
    if (is_direct) return count;
    unread_ = std::string_view(ahead_.data(), count);
  }
  const std::size_t count = unread_.copy(bytes.data(), bytes.size());
  unread_.remove_prefix(count);
  return count;
}

void ZmtpConnection::write_command(std::string command) const {
  if (!write_to_socket(socket_, zmtp_frame(share(std::move(command)), kCommandFrame))) throw ConnectionLost();
}

std::optional<std::string> answer_to_heartbeat(std::string_view command) {
  constexpr std::size_t kContextStart = 7;
  constexpr std::size_t kMostContextBytes = 16;
  if (!command.starts_with("\4PING") || command.size() < kContextStart) return std::nullopt;
  return std::string(kPong).append(command.substr(kContextStart, kMostContextBytes));
}

}  // namespace tactus::io
