#pragma once

#include <string>

#include "tools/service/live_state.hpp"

namespace tactus::service::http {

/// Formats the API's list of scans as RFC 4180 says, and such that a spreadsheet finds no formula.
std::string scans_csv(const Json& scans);

}  // namespace tactus::service::http
