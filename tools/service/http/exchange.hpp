// Requests and replies as the routes see them. Only exchange.cpp knows the HTTP library.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "tools/service/http/api_error.hpp"
#include "tools/service/long_bytes.hpp"

namespace tactus::service::http {

class Connection;

/// A request's body. No byte of it is read before a route asks for it, and only then does a client that has
/// sent `Expect` get its "100 Continue".
class Body {
 public:
  Body(Connection& connection, std::uint64_t size_bytes, bool expects_continue)
      : connection_(connection), unread_bytes_(size_bytes), expects_continue_(expects_continue) {}

  std::uint64_t unread_bytes() const { return unread_bytes_; }
  /// Fills all of `bytes`, or throws ApiError.
  void read(std::span<char> bytes);

 private:
  Connection& connection_;
  std::uint64_t unread_bytes_;
  bool expects_continue_;
};

struct Request {
  std::string method;  ///< HEAD comes as GET
  std::string path;
  std::map<std::string, std::string> query = {};
  /// Names are in lower case, and the values of a repeated header are joined by commas.
  std::map<std::string, std::string> headers = {};
  Body& body;

  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Reply {
  Status status = Status::kOk;
  std::string content_type = {};
  std::string body = {};
  std::map<std::string, std::string> headers = {};
  LongBytes long_body = {};  ///< in place of `body`
};

Reply error_reply(Status status, const std::string& message);

/// Answers the requests on a connection until it ends. What `answer` throws becomes an error's reply.
/// What a long body throws passes through, since only the connection's end can tell the client then.
void converse(Connection& connection, const std::function<Reply(const Request&)>& answer);

}  // namespace tactus::service::http
