// A C-arm's position and an overlay's pose as attributes of an MRD image.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/carm/carm_position.hpp"

namespace tactus::io::mrd {

/// Takes one attribute into `position` or `pose`, if it belongs there.
void take_carm_attribute(std::string_view name, std::string_view value, CarmPosition& position,
                         std::optional<OverlayPose>& pose);
/// Adds what is known to an ismrmrdMeta text, which may be empty.
void add_carm_attributes(std::string& xml, const CarmPosition& position,
                         const std::optional<OverlayPose>& pose = {});

}  // namespace tactus::io::mrd
