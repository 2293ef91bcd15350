// What the requests of several kinds of job hold. Both readers throw UsageError.
#pragma once

#include "kernels/math/volume.hpp"
#include "protocols/model/settings.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::service {

/// From "size", "origin" and "steps". `what` is its name in messages.
VoxelGrid read_grid(const std::string& what, Fields& fields);

/// From "options", whose values are those of a scan's settings.
protocols::Settings read_settings(Fields& request, std::vector<protocols::Setting> known);

}  // namespace tactus::service
