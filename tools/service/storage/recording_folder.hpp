// The names of recordings, and their retention.
#pragma once

#include <optional>
#include <string>

#include "tools/service/config.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

/// Returns a recording's name without ".mrd". `started` is in ISO 8601.
std::string recording_stem(std::string started, ScanId scan);
/// Returns nothing unless that is the name of a recording.
std::optional<ScanId> scan_of_recording(const std::string& name);

/// Deletes the finished recordings that are above `recording_days` or `recording_mib`, oldest first, with the
/// copies that they name. It logs what it deletes, and what it cannot.
void apply_retention(const Config& config, const Log& log);

}  // namespace tactus::service
