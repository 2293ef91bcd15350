#include "tools/client/http_client.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <limits>
#include <optional>
#include <regex>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::client {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

struct HttpOrigin {
  std::string authority;  ///< the host and any port, as in the URL
  std::string host;
  std::string port;
  std::shared_ptr<asio::ssl::context> tls = {};  ///< null for plain HTTP
};

/// A blocking stream for Beast, with or without TLS, on which every wait ends.
class HttpStream {
 public:
  HttpStream(const HttpOrigin& origin, const HttpRequest& request) : request_(request) {
    const auto addresses = tcp::resolver(context_).resolve(origin.host, origin.port);
    asio::async_connect(socket_, addresses, [this](error_code error, const auto&) { error_ = error; });
    if (await(request.connect_patience)) throw boost::system::system_error(error_);
    socket_.set_option(tcp::no_delay(true));
    if (!origin.tls) return;
    tls_.emplace(socket_, *origin.tls);
    SSL_set_tlsext_host_name(tls_->native_handle(), origin.host.c_str());
    tls_->set_verify_callback(asio::ssl::host_name_verification(origin.host));
    tls_->async_handshake(asio::ssl::stream_base::client, [this](error_code error) { error_ = error; });
    if (await(request.connect_patience)) throw boost::system::system_error(error_);
  }

  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error) {
    const asio::mutable_buffer first = boost::beast::buffers_front(buffers);
    tls_ ? tls_->async_read_some(first, Completion{this}) : socket_.async_read_some(first, Completion{this});
    error = await(request_.read_patience);
    return bytes_;
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    const std::vector<asio::const_buffer> all(asio::buffer_sequence_begin(buffers),
                                              asio::buffer_sequence_end(buffers));
    if (interrupted_at_) socket_.close();
    tls_ ? tls_->async_write_some(all, Completion{this}) : socket_.async_write_some(all, Completion{this});
    error = await(60s);
    return bytes_;
  }

  // Beast requires that these overloads exist, and does not call them.
  std::size_t read_some(const auto& buffers);
  std::size_t write_some(const auto& buffers);

 private:
  using Clock = std::chrono::steady_clock;

  struct Completion {
    HttpStream* stream;
    void operator()(error_code error, std::size_t bytes) const {
      stream->error_ = error;
      stream->bytes_ = bytes;
    }
  };

  /// Runs the operation that has been started, and breaks it off when its time is up.
  error_code await(Clock::duration patience) {
    const Clock::time_point end = Clock::now() + patience;
    for (context_.restart(); !context_.stopped(); context_.run_for(20ms)) {
      if (!interrupted_at_ && request_.is_interrupted()) interrupted_at_ = Clock::now();
      if (Clock::now() > end || (interrupted_at_ && Clock::now() > *interrupted_at_ + 2s)) socket_.close();
    }
    if (!socket_.is_open() && error_ == asio::error::operation_aborted) error_ = asio::error::timed_out;
    return error_;
  }

  const HttpRequest& request_;
  asio::io_context context_;
  tcp::socket socket_{context_};
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::optional<Clock::time_point> interrupted_at_;
  error_code error_;
  std::size_t bytes_ = 0;
};

HttpAnswer ask_origin(const HttpOrigin& origin, const HttpRequest& request) {
  beast::request<beast::span_body<const char>> message(beast::string_to_verb(request.method), request.target,
                                                       11);
  message.set(beast::field::host, origin.authority);
  if (!request.token.empty()) message.set(beast::field::authorization, "Bearer " + request.token);
  if (!request.content_type.empty()) message.set(beast::field::content_type, request.content_type);
  message.body() = {request.body.data(), request.body.size()};
  message.keep_alive(false);
  message.prepare_payload();

  HttpAnswer answer;
  beast::response_parser<beast::string_body> parser;
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  boost::beast::flat_buffer buffer;
  buffer.reserve(1 << 16);  // Beast reads no more at a time than the buffer has room for.
  try {
    HttpStream stream(origin, request);
    beast::write(stream, message);
    answer.was_asked = true;
    beast::read(stream, buffer, parser);
  } catch (const boost::system::system_error& error) {
    answer.failure = error.code().message();
    return answer;
  }
  answer.status = static_cast<int>(parser.get().result_int());
  for (const auto& field : parser.get())
    answer.headers.emplace(io::lower_case(std::string(field.name_string())), field.value());
  answer.body = std::move(parser.get().body());
  return answer;
}

}  // namespace

HttpClient http_client(const std::string& url) {
  const std::regex pattern(R"((https?)://((?:\[([\da-fA-F:]+)\]|([\w.-]+))(?::(\d{1,5}))?)/?)");
  std::smatch part;
  if (url.size() > 300 || !std::regex_match(url, part, pattern))
    io::fail<UsageError>("--server cannot be '{}'; give an address such as http://127.0.0.1:8080", url);
  const bool has_tls = part[1] == "https";
  HttpOrigin origin{.authority = part[2], .host = part[3].str() + part[4].str(), .port = part[5]};
  if (origin.port.empty()) origin.port = has_tls ? "443" : "80";
  if (has_tls) {
    origin.tls = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
    origin.tls->set_default_verify_paths();
    origin.tls->set_verify_mode(asio::ssl::verify_peer);
  }
  return [origin](const HttpRequest& request) { return ask_origin(origin, request); };
}

}  // namespace tactus::client
