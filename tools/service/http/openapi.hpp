#pragma once

#include "tools/service/http/routes.hpp"

namespace tactus::service::http {

/// Makes the OpenAPI 3.1 document. The routes give its paths and methods, and openapi.json gives the rest.
Json describe_api(const std::vector<Route>& routes);

}  // namespace tactus::service::http
