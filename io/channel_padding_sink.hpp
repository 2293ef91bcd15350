#pragma once

#include <functional>

#include "io/image_sink.hpp"

namespace tactus::io {

/// A file has one number of channels, but each plane of a scan chooses its own number of virtual coils. So
/// this sink keeps the images in a temporary file beside `path`. At the end it writes them all to the sink
/// that `create` makes for the greatest number, with zeros for the channels that an image lacks.
std::unique_ptr<ImageSink> create_channel_padding_sink(
    const std::filesystem::path& path, std::function<std::unique_ptr<ImageSink>(int channels)> create);

}  // namespace tactus::io
