// cpp-httplib parses heads and writes replies. Its own loop is not used: it puts no bound on the size or the
// time of a head, limits neither chunked nor compressed bodies, and takes a refused body for the next
// request.
#include "tools/service/http/exchange.hpp"

#include <httplib.h>

#include <charconv>

#include "io/text/text.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "tools/service/http/connection.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::service::http {
namespace {

/// The library would act on these headers by itself: parse ranges with a recursive expression, spend a
/// frame's time on Brotli, and invite a body before the guards have seen the request.
bool is_withheld(std::string_view lower_case_line) {
  return lower_case_line.starts_with("range:") || lower_case_line.starts_with("accept-encoding:") ||
         lower_case_line.starts_with("expect:");
}

/// Lets the library read one head, and nothing after it.
class HeadStream final : public httplib::Stream {
 public:
  HeadStream(Connection& connection, std::string_view head) : connection_(connection) {
    while (!head.empty()) {
      const std::string_view line = head.substr(0, head.find('\n') + 1);
      const std::string lower_case_line = io::lower_case(line);
      if (!is_withheld(lower_case_line)) head_ += line;
      awaits_invitation_ |= lower_case_line.starts_with("expect:");
      head.remove_prefix(line.size());
    }
  }

  bool awaits_invitation() const { return awaits_invitation_; }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* bytes, std::size_t size) override {
    const std::size_t count = head_.copy(bytes, size, read_bytes_);
    read_bytes_ += count;
    return count;
  }
  ssize_t write(const char* bytes, std::size_t size) override {
    return connection_.write({bytes, size}) ? static_cast<ssize_t>(size) : -1;
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return 0; }  // it is only compared with the limit of select()

 private:
  Connection& connection_;
  std::string head_;
  std::size_t read_bytes_ = 0;
  bool awaits_invitation_ = false;
};

std::uint64_t body_bytes(const std::map<std::string, std::string>& headers) {
  if (headers.contains("transfer-encoding"))
    refuse(Status::kLengthRequired, "a body cannot come in chunks; send it with a Content-Length");
  if (headers.contains("content-encoding"))
    refuse(Status::kWrongType, "a body cannot be compressed; send it without a Content-Encoding");
  if (!headers.contains("content-length")) return 0;
  const std::string& text = headers.at("content-length");
  std::uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (error != std::errc() || end != text.data() + text.size())
    refuse(Status::kBadRequest, "the Content-Length must be one whole number");
  return bytes;
}

class Conversation final : private httplib::Server {
 public:
  Conversation(Connection& connection, const std::function<Reply(const Request&)>& answer)
      : connection_(connection), answer_(answer) {
    set_default_headers({{"X-Content-Type-Options", "nosniff"},
                         {"Cache-Control", "no-store"},
                         {"Cross-Origin-Resource-Policy", "same-origin"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      fill(response, reply_to(request));
      return HandlerResponse::Handled;
    });
    set_error_handler([this](const httplib::Request& /*request*/, httplib::Response& response) {
      if (response.body.empty())
        fill(response, error_reply(static_cast<Status>(response.status), unreadable_));
    });
    set_post_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      response.headers.erase("Keep-Alive");
      response.headers.erase("Accept-Ranges");
      if (long_body_.size_bytes > 0) {
        response.headers.erase("Content-Length");
        response.set_header("Content-Length", std::to_string(long_body_.size_bytes));
      }
      if (request.method == "HEAD") long_body_ = {};
      if (!is_in_step_ && !response.has_header("Connection")) response.set_header("Connection", "close");
    });
  }

  /// False if there can be no further one.
  bool take_request() {
    std::string head = "\r\n";  // which the library refuses
    try {
      head = connection_.read_head();
    } catch (const ApiError& error) {
      unreadable_ = error.what();
    }
    if (head.empty()) return false;
    HeadStream stream(connection_, head);
    awaits_invitation_ = stream.awaits_invitation();
    is_in_step_ = false;
    bool client_closes = false;
    if (!process_request(stream, false, client_closes, nullptr) || !send_long_body()) return false;
    if (!is_in_step_) connection_.finish();
    return is_in_step_ && !client_closes;
  }

 private:
  Reply reply_to(const httplib::Request& parsed) {
    std::map<std::string, std::string> headers;
    for (const auto& [name, value] : parsed.headers) {
      const auto [place, is_new] = headers.emplace(io::lower_case(name), value);
      if (!is_new) place->second += ", " + value;
    }
    try {
      Body body(connection_, body_bytes(headers), awaits_invitation_);
      const ScopeExit note([&] { is_in_step_ = body.unread_bytes() == 0; });
      return answer_({parsed.method == "HEAD" ? "GET" : parsed.method,
                      parsed.path,
                      {parsed.params.begin(), parsed.params.end()},
                      std::move(headers),
                      body});
    } catch (const ApiError& error) {
      return error_reply(error.status(), error.what());
    } catch (const UsageError& error) {
      return error_reply(Status::kBadRequest, error.what());
    } catch (const std::exception& error) {
      return error_reply(Status::kFailed, error.what());
    }
  }

  /// A failure can only be told by ending the connection short of the length.
  bool send_long_body() {
    try {
      return std::exchange(long_body_, {}).each_piece([&](std::string_view piece) {
        return connection_.write(piece);
      });
    } catch (const std::exception&) {
      return false;
    }
  }

  void fill(httplib::Response& response, Reply reply) {
    response.status = static_cast<int>(reply.status);
    response.body = std::move(reply.body);
    long_body_ = std::move(reply.long_body);
    if (!reply.content_type.empty()) response.set_header("Content-Type", reply.content_type);
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  }

  Connection& connection_;
  const std::function<Reply(const Request&)>& answer_;
  std::string unreadable_ = "this is no well-formed request of HTTP 1.1, or one of its lines is too long";
  LongBytes long_body_;  // follows the head that the library writes
  bool awaits_invitation_ = false;
  bool is_in_step_ = false;  // whether the next byte from the client begins a request
};

}  // namespace

void Body::read(std::span<char> bytes) {
  if (bytes.size() > unread_bytes_) throw Error("a route read past the end of a body");
  if (std::exchange(awaits_invitation_, false)) connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
  while (!bytes.empty()) {
    const std::size_t count = connection_.read_some(bytes);
    if (count == 0)
      refuse(Status::kBadRequest, "the body stopped {} bytes short of its length", unread_bytes_);
    bytes = bytes.subspan(count);
    unread_bytes_ -= count;
  }
}

Reply error_reply(Status status, const std::string& message) {
  Reply reply{status, "application/json", fmt::format("{{\"error\":{}}}\n", json_string(message))};
  if (status == Status::kUnauthorized) reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

void converse(Connection& connection, const std::function<Reply(const Request&)>& answer) {
  Conversation conversation(connection, answer);
  while (conversation.take_request()) {
  }
}

}  // namespace tactus::service::http
