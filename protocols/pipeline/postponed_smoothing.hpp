#pragma once

#include <cstddef>
#include <optional>

#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// A smoothing does better on a subtraction's ratio, where it has only the vessels to tell from the noise. So
/// it waits for a subtraction that is the only stage to use its image. Returns the place of that among the
/// protocol's stages, or nothing if the stage at `index` is no such smoothing.
std::optional<std::size_t> subtraction_awaited_by(const Protocol& protocol, std::size_t index);

}  // namespace tactus::protocols
