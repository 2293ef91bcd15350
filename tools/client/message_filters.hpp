// Sources of messages that change what an input holds, before it is sent.
#pragma once

#include <functional>

#include "io/stream/message_source.hpp"

namespace tactus::client {

using OpenMessages = std::function<std::unique_ptr<io::MessageSource>()>;

/// Gives the input, and then its images, imaging readouts and waveforms over and over, with repetitions that
/// count on. A short input is read only once.
std::unique_ptr<io::MessageSource> looped(OpenMessages open);

/// Gives a recording without the readouts of a frame that was cut off, of which a close would make an image.
std::unique_ptr<io::MessageSource> whole_frames(const std::filesystem::path& recording,
                                                const io::SourceOptions& options);

}  // namespace tactus::client
