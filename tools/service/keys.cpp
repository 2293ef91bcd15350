#include "tools/service/keys.hpp"

#include <fmt/format.h>
#include <sys/random.h>
#include <zmq.h>

#include <array>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/system/input_file.hpp"
#include "io/system/pending_file.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/names.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr std::size_t kKeyLetters = 40;
constexpr const char* kServiceFile = "service.json";

Json new_key_pair() {
  std::array<char, kKeyLetters + 1> public_key{};
  std::array<char, kKeyLetters + 1> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0)
    io::fail("this ZeroMQ was built without CURVE");
  return {{"version", kVersion}, {"public_key", public_key.data()}, {"secret_key", secret_key.data()}};
}

std::string new_token() {
  std::array<std::uint8_t, 32> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) io::fail("the system gives no random numbers");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

void write_secret(const fs::path& path, const Json& keys) {
  io::PendingFile file(path);
  fs::permissions(file.temporary_path(), fs::perms::owner_read | fs::perms::owner_write);
  file.append(keys.dump(2) + "\n");
  commit_durably(file);
}

class KeyFile {
 public:
  explicit KeyFile(const fs::path& path)
      : path_(path), keys_(Json::parse(io::InputFile(path).read_text(0, 4096), nullptr, false)) {
    if (!keys_.is_object() || keys_.value("version", Json()) != kVersion) refuse("version 1");
  }

  std::string token() const {
    constexpr std::size_t kLeastLetters = 16;
    std::string token = text("token");
    if (token.size() < kLeastLetters) refuse("token of 16 letters or more");
    return token;
  }

  std::string key(const char* name) const {
    std::string key = text(name);
    std::array<std::uint8_t, 32> bytes{};
    if (key.size() != kKeyLetters || zmq_z85_decode(bytes.data(), key.c_str()) == nullptr) refuse(name);
    return key;
  }

 private:
  std::string text(const char* name) const {
    const Json value = keys_.value(name, Json());
    return value.is_string() ? value.get<std::string>() : "";
  }
  [[noreturn]] void refuse(const char* lacking) const {
    io::fail_in(path_, "has no {}; give a file that `tactus keys` made", lacking);
  }

  fs::path path_;
  Json keys_;
};

}  // namespace

fs::path add_client_keys(const fs::path& folder, const std::string& client) {
  check_plain_name("client", client);
  fs::path file = folder / "clients" / (client + ".json");
  if (fs::exists(file)) io::fail_in(file, "exists; name another client with --client");
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) io::fail_to_write(folder, error.message());
  if (!fs::exists(folder / kServiceFile)) {
    Json keys = new_key_pair();
    keys["token"] = new_token();
    write_secret(folder / kServiceFile, keys);
  }
  const KeyFile service(folder / kServiceFile);
  Json keys = new_key_pair();
  keys["service_key"] = service.key("public_key");
  keys["token"] = service.token();
  write_secret(file, keys);
  return file;
}

ServiceKeys read_service_keys(const fs::path& folder) {
  const KeyFile file(folder / kServiceFile);
  ServiceKeys keys{file.token(), file.key("secret_key"), {}};
  std::error_code no_clients;
  for (const fs::directory_entry& client : fs::directory_iterator(folder / "clients", no_clients)) {
    if (client.path().extension() == ".json") keys.client_keys.push_back(KeyFile(client).key("public_key"));
  }
  return keys;
}

ClientKeys read_client_keys(const fs::path& file) {
  const KeyFile keys(file);
  return {keys.token(), keys.key("service_key"), keys.key("public_key"), keys.key("secret_key")};
}

}  // namespace tactus::service
