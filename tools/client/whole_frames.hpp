#pragma once

#include "io/stream/message_source.hpp"

namespace tactus::client {

/// A recording without the readouts of a frame that was cut off, of which a close would make an image.
/// `options` are the scan's.
std::unique_ptr<io::MessageSource> whole_frames(const std::filesystem::path& recording,
                                                const io::SourceOptions& options);

}  // namespace tactus::client
