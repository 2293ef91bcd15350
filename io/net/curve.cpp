#include "io/net/curve.hpp"

#include <sodium.h>
#include <zmq.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "kernels/error.hpp"

namespace tactus::io {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kKeyBytes = crypto_box_PUBLICKEYBYTES;
constexpr std::size_t kMacBytes = crypto_box_MACBYTES;
constexpr std::size_t kShortNonceBytes = 8;
constexpr std::size_t kLongNonceBytes = 16;
constexpr std::size_t kCookieBytes = 96;
constexpr std::string_view kMessageName = "\7MESSAGE";

const unsigned char* for_sodium(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* writable(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

std::string_view key_text(std::span<const unsigned char> key) {
  return {reinterpret_cast<const char*>(key.data()), key.size()};
}

void require_of_curve(bool holds) {
  if (!holds) throw Error("a CURVE command is malformed, or not for this service's key");
}

std::string_view take_field(std::string_view& rest, std::size_t bytes) {
  require_of_curve(rest.size() >= bytes);
  const std::string_view field = rest.substr(0, bytes);
  rest.remove_prefix(bytes);
  return field;
}

void take_constant(std::string_view& rest, std::string_view expected) {
  require_of_curve(take_field(rest, expected.size()) == expected);
}

std::string random_field(std::size_t bytes) {
  std::string field(bytes, '\0');
  randombytes_buf(field.data(), field.size());
  return field;
}

std::string whole_nonce(std::string_view prefix, std::string_view nonce) {
  return std::string(prefix).append(nonce);
}

std::string open_box(std::string_view box, const std::string& nonce, const unsigned char* sender,
                     const unsigned char* secret) {
  require_of_curve(box.size() >= kMacBytes);
  std::string content(box.size() - kMacBytes, '\0');
  require_of_curve(crypto_box_open_easy(writable(content.data()), for_sodium(box), box.size(),
                                        for_sodium(nonce), sender, secret) == 0);
  return content;
}

}  // namespace

CurveServer::CurveServer(const std::string& secret_key) {
  constexpr std::size_t kZ85Letters = 40;
  if (sodium_init() < 0 || secret_key.size() != kZ85Letters ||
      zmq_z85_decode(secret_.data(), secret_key.c_str()) == nullptr)
    throw Error("the service's key cannot be used");
}

CurveServer::~CurveServer() {
  for (Key* key : {&secret_, &transient_secret_, &shared_}) sodium_memzero(key->data(), key->size());
}

std::string CurveServer::welcome(std::string_view hello) {
  constexpr std::size_t kPaddingBytes = 72;
  constexpr std::size_t kSignatureBytes = 64;
  take_constant(hello, "\5HELLO\1\0"sv);
  take_field(hello, kPaddingBytes);
  std::copy_n(for_sodium(take_field(hello, kKeyBytes)), kKeyBytes, client_transient_.begin());
  const std::string hello_nonce =
      whole_nonce("CurveZMQHELLO---", take_nonce(take_field(hello, kShortNonceBytes)));
  require_of_curve(open_box(hello, hello_nonce, client_transient_.data(), secret_.data()) ==
                   std::string(kSignatureBytes, '\0'));

  Key transient{};
  crypto_box_keypair(transient.data(), transient_secret_.data());
  // The client only returns the cookie. It need hold nothing, since this object keeps the keys.
  cookie_ = random_field(kCookieBytes);
  const std::string content = std::string(key_text(transient)) + cookie_;
  const std::string nonce = random_field(kLongNonceBytes);
  std::string box(kMacBytes + content.size(), '\0');
  require_of_curve(crypto_box_easy(writable(box.data()), for_sodium(content), content.size(),
                                   for_sodium(whole_nonce("WELCOME-", nonce)), client_transient_.data(),
                                   secret_.data()) == 0);
  return "\7WELCOME" + nonce + box;
}

CurveServer::Initiation CurveServer::read_initiate(std::string_view initiate) {
  take_constant(initiate, "\10INITIATE");
  take_constant(initiate, cookie_);
  const std::string nonce =
      whole_nonce("CurveZMQINITIATE", take_nonce(take_field(initiate, kShortNonceBytes)));
  const std::string content = open_box(initiate, nonce, client_transient_.data(), transient_secret_.data());

  std::string_view rest = content;
  const unsigned char* client = for_sodium(take_field(rest, kKeyBytes));
  const std::string vouch_nonce = whole_nonce("VOUCH---", take_field(rest, kLongNonceBytes));
  const std::string vouch =
      open_box(take_field(rest, kMacBytes + 2 * kKeyBytes), vouch_nonce, client, transient_secret_.data());
  Key service{};
  crypto_scalarmult_base(service.data(), secret_.data());
  require_of_curve(vouch == std::string(key_text(client_transient_)).append(key_text(service)));
  require_of_curve(crypto_box_beforenm(shared_.data(), client_transient_.data(), transient_secret_.data()) ==
                   0);

  std::array<char, 41> z85{};
  zmq_z85_encode(z85.data(), client, kKeyBytes);
  return {z85.data(), std::string(rest)};
}

std::string CurveServer::ready(std::string_view metadata) {
  return seal_as("\5READY", "CurveZMQREADY---", {}, metadata);
}

std::string_view CurveServer::open(std::span<char> message) {
  std::string_view rest(message.data(), message.size());
  take_constant(rest, kMessageName);
  const std::string nonce = whole_nonce("CurveZMQMESSAGEC", take_nonce(take_field(rest, kShortNonceBytes)));
  const std::string_view mac = take_field(rest, kMacBytes);
  require_of_curve(!rest.empty());
  require_of_curve(crypto_box_open_detached_afternm(writable(message.last(rest.size()).data()),
                                                    for_sodium(rest), for_sodium(mac), rest.size(),
                                                    for_sodium(nonce), shared_.data()) == 0);
  return rest;
}

std::string CurveServer::seal(char flags, std::string_view content) {
  return seal_as(kMessageName, "CurveZMQMESSAGES", {&flags, 1}, content);
}

std::string_view CurveServer::take_nonce(std::string_view nonce) {
  const std::uint64_t number = boost::endian::load_big_u64(for_sodium(nonce));
  require_of_curve(number >= next_client_nonce_ && number < std::numeric_limits<std::uint64_t>::max());
  next_client_nonce_ = number + 1;
  return nonce;
}

std::string CurveServer::seal_as(std::string_view name, std::string_view nonce_prefix, std::string_view start,
                                 std::string_view rest) {
  std::string nonce(kShortNonceBytes, '\0');
  boost::endian::store_big_u64(writable(nonce.data()), ++last_nonce_);
  const std::size_t content_bytes = start.size() + rest.size();
  std::string command;
  command.reserve(name.size() + nonce.size() + kMacBytes + content_bytes);
  command.append(name).append(nonce).append(kMacBytes, '\0').append(start).append(rest);
  unsigned char* mac = writable(&command[name.size() + nonce.size()]);
  crypto_box_detached_afternm(mac + kMacBytes, mac, mac + kMacBytes, content_bytes,
                              for_sodium(whole_nonce(nonce_prefix, nonce)), shared_.data());
  return command;
}

}  // namespace tactus::io
