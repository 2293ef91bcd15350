#include "tools/service/http/guard.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "io/net/address.hpp"
#include "io/text/text.hpp"

namespace tactus::service::http {
namespace {

std::string machine_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string without_port(std::string host) {
  const std::size_t last = host.find_last_not_of("0123456789");
  if (last != std::string::npos && host[last] == ':') host.erase(last);
  return host;
}

bool is_loopback(const std::string& text) {
  const auto address = io::IpAddress::parse(text);
  return address && address->is_loopback();
}

/// The time that this takes does not tell how much of a guess was right.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  volatile std::size_t difference = guess.size() ^ secret.size();
  for (std::size_t index = 0; index < guess.size(); ++index)
    difference = difference | static_cast<unsigned char>(guess[index] ^ secret[index % secret.size()]);
  return difference == 0;
}

}  // namespace

Guard::Guard(const Config& config, std::string token)
    : token_(std::move(token)),
      names_(config.hosts),
      takes_any_address_(!is_loopback(config.http_address) || !token_.empty()) {
  if (takes_any_address_) names_.push_back(machine_name());
  for (std::string& name : names_) name = io::lower_case(name);
}

void Guard::check_site(const Request& request) const {
  const std::string host = io::lower_case(request.header("host"));
  const std::string name = without_port(host);
  // Load balancers probe without a Host, which no browser does.
  if (!host.empty() && !(takes_any_address_ ? io::IpAddress::parse(name).has_value() : is_loopback(name)) &&
      std::find(names_.begin(), names_.end(), name) == names_.end())
    refuse(Status::kForbidden, "the Host is no name of this service; add it to `hosts` in the configuration");
  const std::string origin = io::lower_case(request.header("origin"));
  if (!origin.empty() && origin != "http://" + host && origin != "https://" + host)
    refuse(Status::kForbidden, "the Origin is not the Host; pages of other sites cannot use this service");
}

void Guard::check_token(const Request& request) const {
  constexpr std::string_view kScheme = "bearer ";
  if (token_.empty()) return;
  const std::string given = request.header("authorization");
  if (io::lower_case(given.substr(0, kScheme.size())) != kScheme)
    refuse(Status::kUnauthorized, "this service needs its token; send `Authorization: Bearer TOKEN`");
  if (!is_same_secret(io::trimmed(std::string_view(given).substr(kScheme.size())), token_))
    refuse(Status::kUnauthorized, "the token is wrong; take it from a client's file of `tactus keys`");
}

}  // namespace tactus::service::http
