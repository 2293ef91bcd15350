// The real HTTP server and job registry over invented scans, and a client that shares no code with them.
#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <png.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "support/fake_live_state.hpp"
#include "support/scratch_folder.hpp"
#include "tools/service/http/http_server.hpp"
#include "tools/service/protocol_cache.hpp"

namespace tactus::service {

struct Answer {
  int status = 0;  ///< 0 if the connection closed without one
  std::string head;
  std::string body;

  Json json() const { return Json::parse(body); }
};

// NOLINTNEXTLINE(readability-identifier-naming): as GoogleMock's own matchers
MATCHER_P2(IsRefused, status, cause, fmt::format("has status {} and says '{}'", status, cause)) {
  *result_listener << arg.status << " " << arg.body;
  return arg.status == status &&
         arg.json().at("error").template get<std::string>().find(cause) != std::string::npos;
}

class Socket {
 public:
  explicit Socket(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    const timeval patience{20, 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(socket_); }

  bool write(std::string_view bytes) const {
    return send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  Answer read() const {
    Answer answer;
    for (char letter = 0; !answer.head.ends_with("\r\n\r\n"); answer.head += letter) {
      if (recv(socket_, &letter, 1, 0) != 1) return {};
    }
    answer.status = std::stoi(answer.head.substr(9));
    if (const std::size_t at = answer.head.find("Content-Length: "); at != std::string::npos)
      answer.body.resize(std::stoul(answer.head.substr(at + 16)));
    if (!answer.body.empty()) recv(socket_, answer.body.data(), answer.body.size(), MSG_WAITALL);
    return answer;
  }

 private:
  int socket_;
};

struct Picture {
  Extent size{};
  std::vector<std::uint8_t> values;
};

inline Picture read_png(const std::string& bytes, png_uint_32 format) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0) return {};
  image.format = format;
  Picture picture{{static_cast<int>(image.width), static_cast<int>(image.height)}, {}};
  picture.values.resize(PNG_IMAGE_SIZE(image));
  png_image_finish_read(&image, nullptr, picture.values.data(), 0, nullptr);
  return picture;
}

template <class Condition>
bool eventually(const Condition& holds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  return true;
}

class ApiFixture {
 protected:
  static Config config_in(const std::filesystem::path& folder) {
    Config made;
    made.folder = folder;
    made.http_port = 0;
    return made;
  }

  void start(const std::string& token = "") {
    stop();
    scheduler.emplace(std::vector{device});
    jobs.emplace(config, protocol_cache, *scheduler, live, log);
    server.emplace(config, token, live, *jobs, exports, log);
  }

  void stop() {
    server.reset();
    jobs.reset();
  }

  Answer exchange(const std::string& bytes) const {
    const Socket client(server->port());
    client.write(bytes);
    return client.read();
  }

  /// Each of `headers` ends with a line's end.
  Answer ask(const std::string& method, const std::string& path, const std::string& headers = "",
             std::string_view body = "") const {
    return exchange(fmt::format("{} {} HTTP/1.1\r\n{}{}Content-Length: {}\r\n\r\n{}", method, path,
                                headers.starts_with("Host") ? "" : "Host: localhost\r\n", headers,
                                body.size(), body));
  }
  Answer get(const std::string& path) const { return ask("GET", "/api/v1/" + path); }
  Answer send_json(const std::string& method, const std::string& path, const std::string& json) const {
    return ask(method, "/api/v1/" + path, "Content-Type: application/json\r\n", json);
  }

  ScratchFolder scratch;
  Config config = config_in(scratch / "service");
  Device device;
  Log log;
  ProtocolCache protocol_cache{{}, log};
  FakeLiveState live;
  ExportQueue exports{config, log, {}};
  std::optional<sched::Scheduler> scheduler;
  std::optional<JobRegistry> jobs;
  std::optional<HttpServer> server;
};

}  // namespace tactus::service
