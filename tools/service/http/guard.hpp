#pragma once

#include <string>
#include <vector>

#include "tools/service/config.hpp"
#include "tools/service/http/exchange.hpp"

namespace tactus::service::http {

/// Decides who may use the API. Its checks throw ApiError.
class Guard {
 public:
  /// `token` is empty if none is needed.
  Guard(const Config& config, std::string token);

  /// Keeps out the pages of other sites, also those that have pointed their own name at this machine.
  void check_site(const Request& request) const;
  void check_token(const Request& request) const;

 private:
  std::string token_;
  std::vector<std::string> names_;  // in lower case
  bool takes_any_address_;
};

}  // namespace tactus::service::http
