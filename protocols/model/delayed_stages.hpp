#pragma once

#include <set>
#include <string>

#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// Names the stages that work on the output of a stage that looks ahead, and so on an earlier frame than the
/// newest. Throws UsageError if a stage or the outputs would mix the two frames.
std::set<std::string> delayed_stages(const Protocol& protocol);

}  // namespace tactus::protocols
