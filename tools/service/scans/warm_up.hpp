#pragma once

#include "tools/service/config.hpp"
#include "tools/service/devices/device_pool.hpp"
#include "tools/service/protocol_cache.hpp"

namespace tactus::service {

/// Runs the sample's first image on each device. That loads its kernels, and leaves its memory and its costs
/// for the first scan of its kind.
void warm_up_scan(const WarmUp& warm_up, const Config& config, ProtocolCache& protocol_cache,
                  DevicePool& device_pool);

}  // namespace tactus::service
