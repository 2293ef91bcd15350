#include "tools/client/api_client.hpp"

#include <httplib.h>

#include <future>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/service/http/api_error.hpp"
#include "tools/service/keys.hpp"

namespace tactus::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::string checked_url(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  if (url.size() > 300 ||
      !std::regex_match(url, std::regex(R"(https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?)")))
    io::fail<UsageError>("--server cannot be '{}'; give an address such as http://127.0.0.1:8080", url);
  return url;
}

std::string token_of(const tools::Arguments& arguments) {
  if (arguments.has("keys")) return service::read_client_keys(arguments.text("keys")).token;
  const char* token = std::getenv("TACTUS_TOKEN");
  return token != nullptr ? token : "";
}

}  // namespace

std::function<std::optional<bool>()> work_probe(const std::string& url) {
  const auto client = std::make_shared<httplib::Client>(checked_url(url));
  client->set_connection_timeout(300ms);
  client->set_read_timeout(300ms);
  return [client]() -> std::optional<bool> {
    const httplib::Result answer = client->Get("/healthz");
    if (answer.error() == httplib::Error::Read) return true;  // too busy to answer
    if (!answer || !answer->has_header("Tactus-Scans")) return std::nullopt;
    return answer->get_header_value("Tactus-Scans") != "0" || answer->get_header_value("Tactus-Jobs") != "0";
  };
}

tools::Option token_option() {
  return {"keys", "FILE",
          "A client's file of `tactus keys`, for the service's token. Default: TACTUS_TOKEN."};
}

ApiClient::ApiClient(const std::string& url, const tools::Arguments& arguments,
                     const tools::InterruptGuard& interrupts)
    : url_(checked_url(url)), interrupts_(interrupts), client_(std::make_unique<httplib::Client>(url_)) {
  if (const std::string token = token_of(arguments); !token.empty()) client_->set_bearer_token_auth(token);
  client_->set_tcp_nodelay(true);
  client_->set_connection_timeout(5s);
  client_->set_write_timeout(60s);
  client_->set_read_timeout(300s);  // the answer to an upload comes when that is on the disk
}

ApiClient::~ApiClient() = default;

std::string ApiClient::ask(const std::string& method, const std::string& path, const char* type,
                           std::string_view body) {
  constexpr auto kLongestRestart = 120s;
  std::optional<Clock::time_point> lost_at;
  for (;; pause(200ms)) {
    check_interrupts();
    httplib::Result answer = send(method, "/api/v1" + path, type, body);
    if (answer && answer->status / 100 == 2) {
      has_answered_ = true;
      return std::move(answer->body);
    }
    check_interrupts();
    const bool may_pass = !answer || (answer->status >= 502 && answer->status <= 504);
    if (!may_pass || !has_answered_ || (lost_at && Clock::now() - *lost_at > kLongestRestart))
      complain(answer);
    if (!lost_at) {
      fmt::print(stderr, "note: {} does not answer; waiting {} s for it\n", url_, kLongestRestart.count());
      lost_at = Clock::now();
    }
  }
}

bool ApiClient::tell(const std::string& method, const std::string& path) {
  client_->set_read_timeout(5s);
  return static_cast<bool>(send(method, "/api/v1" + path, "", {}));
}

void ApiClient::pause(std::chrono::nanoseconds time) const {
  check_interrupts();
  interrupts_.sleep_until(Clock::now() + time);
}

/// After Ctrl-C an answer gets a moment to come, since it may name something that has to be deleted.
httplib::Result ApiClient::send(const std::string& method, const std::string& path, const char* type,
                                std::string_view body) {
  std::atomic<bool> gives_up = false;
  std::future<httplib::Result> answer = std::async(std::launch::async, [&] {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    if (method == "GET") return client_->Get(path);
    if (method == "DELETE") return client_->Delete(path);
    if (body.empty()) return client_->Post(path);
    const auto provide = [&](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
      return !gives_up && sink.write(body.data() + offset, std::min<std::size_t>(length, 1 << 20));
    };
    return client_->Post(path, body.size(), provide, type);
  });
  for (Clock::time_point end = Clock::time_point::max();
       answer.wait_for(20ms) != std::future_status::ready;) {
    if (Clock::now() > end) client_->stop();
    try {
      interrupts_.check();
    } catch (const Error&) {
      interruption_ = std::current_exception();
      gives_up = true;
      end = std::min(end, Clock::now() + 2s);
    }
  }
  return answer.get();
}

void ApiClient::check_interrupts() const {
  if (interruption_) std::rethrow_exception(interruption_);
  interrupts_.check();
}

void ApiClient::complain(const httplib::Result& answer) const {
  if (!answer) {
    io::fail("{} does not answer ({}); start `tactus serve` there, or correct --server", url_,
             httplib::to_string(answer.error()));
  }
  if (answer->status == static_cast<int>(service::Status::kUnauthorized))
    io::fail("{} needs its token, and got none or a wrong one; give --keys FILE, or set TACTUS_TOKEN", url_);
  const auto body = nlohmann::json::parse(answer->body, nullptr, false);
  if (body.is_object() && body.contains("error") && body["error"].is_string())
    io::fail("{}: {}", url_, body["error"].get<std::string>());
  io::fail("{} answers with status {}, and not as Tactus does; correct --server", url_, answer->status);
}

}  // namespace tactus::client
