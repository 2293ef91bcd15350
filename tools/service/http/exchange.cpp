// Boost.Beast parses the heads of requests, and formats those of replies. Bodies go straight between the
// socket and the routes.
#include "tools/service/http/exchange.hpp"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <limits>
#include <sstream>

#include "io/text/text.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "tools/service/http/connection.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::service::http {
namespace {

namespace beast = boost::beast::http;
using HeadParser = beast::request_parser<beast::empty_body>;

void parse_head(const std::string& head, HeadParser& parser) {
  parser.header_limit(head.size());
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());  // each route has its own limit
  boost::system::error_code error;
  parser.put(boost::asio::buffer(head), error);
  if (error == beast::error::bad_content_length)
    refuse(Status::kBadRequest, "the Content-Length must be one whole number");
  if (error) refuse(Status::kBadRequest, "this is no well-formed request of HTTP 1.1");
  if (parser.get().count(beast::field::transfer_encoding) > 0)
    refuse(Status::kLengthRequired, "a body cannot come in chunks; send it with a Content-Length");
  if (parser.get().count(beast::field::content_encoding) > 0)
    refuse(Status::kWrongType, "a body cannot be compressed; send it without a Content-Encoding");
}

std::string percent_decoded(std::string text) {
  for (std::size_t at = 0; (at = text.find('%', at)) != std::string::npos && at + 2 < text.size(); ++at) {
    const char* digits = &text[at + 1];
    std::uint8_t byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2)
      text.replace(at, 3, 1, static_cast<char>(byte));
  }
  return text;
}

/// Splits "KEY=VALUE" and the like. The second part is empty if there is no separator.
std::pair<std::string, std::string> split_at(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {std::string(text.substr(0, at)), std::string(at < text.size() ? text.substr(at + 1) : "")};
}

Request request_of(const beast::request_header<>& head, Body& body) {
  auto [path, query] = split_at(std::string(head.target()), '?');
  Request request{.method = head.method() == beast::verb::head ? "GET" : std::string(head.method_string()),
                  .path = percent_decoded(path),
                  .body = body};
  std::ranges::replace(query, '+', ' ');
  for (const std::string_view pair : io::split(query, "&")) {
    const auto [key, value] = split_at(pair, '=');
    request.query.emplace(percent_decoded(key), percent_decoded(value));
  }
  for (const auto& field : head) {
    std::string& values = request.headers[io::lower_case(std::string(field.name_string()))];
    values += (values.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

std::string head_of(const Reply& reply, bool keeps_alive) {
  beast::response<beast::empty_body> response;
  response.result(static_cast<unsigned>(reply.status));
  response.set("X-Content-Type-Options", "nosniff");
  response.set("Cache-Control", "no-store");
  response.set("Cross-Origin-Resource-Policy", "same-origin");
  if (!reply.content_type.empty()) response.set("Content-Type", reply.content_type);
  for (const auto& [name, value] : reply.headers) {
    if (value.find_first_of("\r\n") == std::string::npos) response.set(name, value);
  }
  if (reply.status != Status::kNoContent)
    response.content_length(reply.body.size() + reply.long_body.size_bytes);
  response.keep_alive(keeps_alive);
  return (std::ostringstream() << response.base()).str();
}

/// Answers one request. Returns false if no other can follow.
bool take_request(Connection& connection, const std::function<Reply(const Request&)>& answer) {
  HeadParser parser;
  bool is_read_whole = false;  // Otherwise the rest of this request would be taken for the next one.
  Reply reply;
  try {
    const std::string head = connection.read_head();
    if (head.empty()) return false;
    parse_head(head, parser);
    Body body(connection, parser.content_length().value_or(0), parser.get().count(beast::field::expect) > 0);
    const ScopeExit note([&] { is_read_whole = body.unread_bytes() == 0; });
    reply = answer(request_of(parser.get(), body));
  } catch (const ApiError& error) {
    reply = error_reply(error.status(), error.what());
  } catch (const UsageError& error) {
    reply = error_reply(Status::kBadRequest, error.what());
  } catch (const std::exception& error) {
    reply = error_reply(Status::kFailed, error.what());
  }
  const bool keeps_alive = is_read_whole && parser.keep_alive();
  const auto write = [&](std::string_view bytes) { return connection.write(bytes); };
  if (!write(head_of(reply, keeps_alive))) return false;
  if (parser.get().method() != beast::verb::head && !(write(reply.body) && reply.long_body.each_piece(write)))
    return false;
  if (!is_read_whole) connection.finish();
  return keeps_alive;
}

}  // namespace

void Body::read(std::span<char> bytes) {
  if (bytes.size() > unread_bytes_) throw Error("a route read past the end of a body");
  if (std::exchange(expects_continue_, false)) connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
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
  while (take_request(connection, answer)) {
  }
}

}  // namespace tactus::service::http
