#include "tools/client/api_client.hpp"

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/service/http/api_error.hpp"
#include "tools/service/keys.hpp"

namespace tactus::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::string token_of(const tools::Arguments& arguments) {
  if (arguments.has("keys")) return service::read_client_keys(arguments.text("keys")).token;
  const char* token = std::getenv("TACTUS_TOKEN");
  return token != nullptr ? token : "";
}

}  // namespace

std::function<std::optional<bool>()> work_probe(const std::string& url) {
  return [client = http_client(url)]() -> std::optional<bool> {
    HttpAnswer answer = client({.target = "/healthz", .connect_patience = 300ms, .read_patience = 300ms});
    if (answer.was_asked && answer.status == 0) return true;  // It is too busy to answer.
    if (!answer.headers.contains("tactus-scans")) return std::nullopt;
    return answer.headers["tactus-scans"] != "0" || answer.headers["tactus-jobs"] != "0";
  };
}

tools::Option token_option() {
  return {"keys", "FILE",
          "A client's file of `tactus keys`, for the service's token. Default: TACTUS_TOKEN."};
}

ApiClient::ApiClient(const std::string& url, const tools::Arguments& arguments,
                     const tools::InterruptGuard& interrupts)
    : url_(url.substr(0, url.find_last_not_of('/') + 1)),
      interrupts_(interrupts),
      client_(http_client(url)),
      token_(token_of(arguments)) {}

std::string ApiClient::ask(const std::string& method, const std::string& path, const char* type,
                           std::string_view body) {
  constexpr auto kLongestRestart = 120s;
  std::optional<Clock::time_point> lost_at;
  for (;; pause(200ms)) {
    check_interrupts();
    // The answer to an upload comes only when that is on the disk.
    HttpAnswer answer =
        send({.method = method, .target = path, .content_type = type, .body = body, .read_patience = 300s});
    if (answer.status / 100 == 2) {
      has_answered_ = true;
      return std::move(answer.body);
    }
    check_interrupts();
    const bool may_pass = answer.status == 0 || (answer.status >= 502 && answer.status <= 504);
    if (!may_pass || !has_answered_ || (lost_at && Clock::now() - *lost_at > kLongestRestart))
      complain(answer);
    if (!lost_at) {
      fmt::print(stderr, "note: {} does not answer; waiting {} s for it\n", url_, kLongestRestart.count());
      lost_at = Clock::now();
    }
  }
}

bool ApiClient::tell(const std::string& method, const std::string& path) {
  return send({.method = method, .target = path, .read_patience = 5s}).status != 0;
}

void ApiClient::pause(std::chrono::nanoseconds time) const {
  check_interrupts();
  interrupts_.sleep_until(Clock::now() + time);
}

HttpAnswer ApiClient::send(HttpRequest request) {
  request.target.insert(0, "/api/v1");
  request.token = token_;
  request.is_interrupted = [this] {
    try {
      interrupts_.check();
      return false;
    } catch (const Error&) {
      interruption_ = std::current_exception();
      return true;
    }
  };
  return client_(request);
}

void ApiClient::check_interrupts() const {
  if (interruption_) std::rethrow_exception(interruption_);
  interrupts_.check();
}

void ApiClient::complain(const HttpAnswer& answer) const {
  if (answer.status == 0)
    io::fail("{} does not answer ({}); start `tactus serve` there, or correct --server", url_,
             answer.failure);
  if (answer.status == static_cast<int>(service::Status::kUnauthorized))
    io::fail("{} needs its token, and got none or a wrong one; give --keys FILE, or set TACTUS_TOKEN", url_);
  const auto body = nlohmann::json::parse(answer.body, nullptr, false);
  if (body.is_object() && body.contains("error") && body["error"].is_string())
    io::fail("{}: {}", url_, body["error"].get<std::string>());
  io::fail("{} answers with status {}, and not as Tactus does; correct --server", url_, answer.status);
}

}  // namespace tactus::client
