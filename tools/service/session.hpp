#pragma once

#include "tools/service/devices/health_watch.hpp"
#include "tools/service/service_context.hpp"

namespace tactus::service {

/// Serves a client's scans, one after the other, until it goes, falls silent, or the service drains.
void serve_client(const ServiceContext& service, HealthWatch& watch, io::ClientConnection& link,
                  const Transport& transport);

}  // namespace tactus::service
