#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "io/mrd/message.hpp"

namespace tactus::io {

/// Encodes an image of the service as an OpenIGTLink IMAGE message of version 1. Its coordinates are RAS,
/// since 3D Slicer ignores the flag for LPS. The device's name is `name`, cut to fit, and the series unless
/// that is the first.
std::string to_igtl_image(const mrd::Message& image, std::string_view name,
                          std::chrono::system_clock::time_point time);

}  // namespace tactus::io
