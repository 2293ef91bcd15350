// What only a plane's first images can tell about its field map. See docs/methods/spirals.md.
#pragma once

#include "protocols/pipeline/stage_chain.hpp"

namespace tactus::protocols {

/// Solves the plane's first frames in trials, and leaves the result in its calibration: the map of
/// field_map=echoes, or what the zeros in a file mean. Call it before a pipeline is built. It does nothing
/// if nothing is open, and else allocates and waits for the device.
void settle_field_map(DeviceGroup& group, const Protocol& protocol, const SeriesStart& start);

}  // namespace tactus::protocols
