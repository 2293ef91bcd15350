#pragma once

#include "tools/service/facilities.hpp"
#include "tools/service/health_watch.hpp"

namespace tactus::service {

/// Serves a client's scans, one after the other, until it goes, falls silent, or the service drains.
void serve_client(const Facilities& facilities, HealthWatch& watch, io::Link& link,
                  const Transport& transport);

}  // namespace tactus::service
