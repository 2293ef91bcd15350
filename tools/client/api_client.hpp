#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt_guard.hpp"

namespace httplib {
class Client;
class Result;
}  // namespace httplib

namespace tactus::client {

inline constexpr const char* kUsualServer = "http://127.0.0.1:8080";

/// Each call asks that service, without a token, whether it has a scan or a job. Empty if none is there.
std::function<std::optional<bool>()> work_probe(const std::string& url);

/// --keys, from which an ApiClient takes the token.
tools::Option token_option();

/// Asks a service's HTTP API, and waits out its restart once it has answered. Failures are Errors.
class ApiClient {
 public:
  ApiClient(const std::string& url, const tools::Arguments& arguments,
            const tools::InterruptGuard& interrupts);
  ~ApiClient();

  const std::string& url() const { return url_; }

  /// Returns the body of a good answer. `path` is below /api/v1.
  std::string ask(const std::string& method, const std::string& path, const char* type = "",
                  std::string_view body = {});
  /// Tries once, briefly. False if there is no answer.
  bool tell(const std::string& method, const std::string& path);
  void pause(std::chrono::nanoseconds time) const;

 private:
  httplib::Result send(const std::string& method, const std::string& path, const char* type,
                       std::string_view body);
  void check_interrupts() const;
  [[noreturn]] void complain(const httplib::Result& answer) const;

  std::string url_;
  const tools::InterruptGuard& interrupts_;
  std::unique_ptr<httplib::Client> client_;
  bool has_answered_ = false;
  std::exception_ptr interruption_;
};

}  // namespace tactus::client
