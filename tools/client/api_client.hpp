#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tools/cli/command.hpp"
#include "tools/cli/interrupt_guard.hpp"
#include "tools/client/http_client.hpp"

namespace tactus::client {

inline constexpr const char* kUsualServer = "http://127.0.0.1:8080";

/// Each call asks that service whether it runs a scan or a job, and returns nothing if no service is there.
std::function<std::optional<bool>()> work_probe(const std::string& url);

/// Describes --keys, from which an ApiClient takes the token.
tools::Option token_option();

/// Asks a service's HTTP API, and waits out its restart once it has answered. Failures are Errors.
class ApiClient {
 public:
  ApiClient(const std::string& url, const tools::Arguments& arguments,
            const tools::InterruptGuard& interrupts);

  const std::string& url() const { return url_; }

  /// Returns the body of a good answer. `path` is below /api/v1.
  std::string ask(const std::string& method, const std::string& path, const char* type = "",
                  std::string_view body = {});
  /// Tries once, briefly. Returns false if there is no answer.
  bool tell(const std::string& method, const std::string& path);
  void pause(std::chrono::nanoseconds time) const;

 private:
  HttpAnswer send(HttpRequest request);
  void check_interrupts() const;
  [[noreturn]] void complain(const HttpAnswer& answer) const;

  std::string url_;
  const tools::InterruptGuard& interrupts_;
  HttpClient client_;
  std::string token_;
  bool has_answered_ = false;
  std::exception_ptr interruption_;
};

}  // namespace tactus::client
