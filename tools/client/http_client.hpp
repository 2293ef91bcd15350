#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tactus::client {

struct HttpRequest {
  std::string method = "GET";
  std::string target;
  std::string token = {};
  std::string content_type = {};
  std::string_view body = {};
  std::chrono::milliseconds connect_patience = std::chrono::seconds(5);
  std::chrono::milliseconds read_patience;  ///< for each piece of the answer
  /// After this has been true, the answer still gets two seconds: it may name something to be deleted.
  std::function<bool()> is_interrupted = [] { return false; };
};

struct HttpAnswer {
  int status = 0;                                   ///< 0 if no answer came
  std::map<std::string, std::string> headers = {};  ///< by their names in lower case
  std::string body = {};
  bool was_asked = false;    ///< whether the whole request went out
  std::string failure = {};  ///< why no answer came
};

/// Makes one request on a connection of its own.
using HttpClient = std::function<HttpAnswer(const HttpRequest&)>;

/// Takes http://HOST[:PORT] or https://HOST[:PORT], and throws UsageError for anything else.
HttpClient http_client(const std::string& url);

}  // namespace tactus::client
