#pragma once

#include "protocols/model/protocol.hpp"

namespace tactus::tools {

/// Returns an SVG with the stages from top to bottom in the order of their work, and the buffers beside them.
std::string draw_protocol(const protocols::Protocol& protocol);

}  // namespace tactus::tools
