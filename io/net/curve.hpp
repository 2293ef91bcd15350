#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tactus::io {

/// The server's side of one CurveZMQ connection (ZeroMQ's RFC 26): the layout of its commands around
/// libsodium's boxes. A command that is malformed, forged or repeated throws an Error. After the handshake,
/// one thread may open while another seals.
class CurveServer {
 public:
  struct Initiation {
    std::string client_key;  ///< The key is in Z85. The client has proved that it owns it.
    std::string metadata;
  };

  /// The key is in Z85.
  explicit CurveServer(const std::string& secret_key);
  CurveServer(const CurveServer&) = delete;
  CurveServer& operator=(const CurveServer&) = delete;
  ~CurveServer();

  // The handshake calls these functions in this order.
  std::string welcome(std::string_view hello);
  Initiation read_initiate(std::string_view initiate);
  std::string ready(std::string_view metadata);

  /// Decrypts a MESSAGE in place. Returns its byte of flags, and the content behind that.
  std::string_view open(std::span<char> message);
  std::string seal(char flags, std::string_view content);

  /// `seal` adds so many bytes.
  static constexpr std::size_t kOverheadBytes = 33;

 private:
  using Key = std::array<unsigned char, 32>;

  /// Checks that the nonce is above the last.
  std::string_view take_nonce(std::string_view nonce);
  std::string seal_as(std::string_view name, std::string_view nonce_prefix, std::string_view start,
                      std::string_view rest);

  Key secret_{};
  Key transient_secret_{};
  Key client_transient_{};
  Key shared_{};
  std::string cookie_;
  std::uint64_t next_client_nonce_ = 0;
  std::uint64_t last_nonce_ = 0;
};

}  // namespace tactus::io
