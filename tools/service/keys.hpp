// The folder that `tactus keys` makes. See docs/configuration.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tactus::service {

struct ServiceKeys {
  std::string token;
  std::string secret_key;                ///< CURVE keys are in Z85
  std::vector<std::string> client_keys;  ///< the public ones
};

struct ClientKeys {
  std::string token;
  std::string service_key;
  std::string public_key;
  std::string secret_key;
};

/// Makes the service's keys in `folder` unless they are there, and adds a client. Returns the client's file.
std::filesystem::path add_client_keys(const std::filesystem::path& folder, const std::string& client);

// These throw an Error that names the file.

ServiceKeys read_service_keys(const std::filesystem::path& folder);
/// The file is JSON: {"version": 1, "token": ..., "service_key": ..., "public_key": ..., "secret_key": ...}.
ClientKeys read_client_keys(const std::filesystem::path& file);

}  // namespace tactus::service
