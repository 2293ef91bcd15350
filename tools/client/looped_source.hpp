#pragma once

#include <functional>

#include "io/stream/message_source.hpp"

namespace tactus::client {

using OpenMessages = std::function<std::unique_ptr<io::MessageSource>()>;

/// The input, and then its images, imaging readouts and waveforms over and over, with repetitions that count
/// on. A short input is read only once.
std::unique_ptr<io::MessageSource> looped(OpenMessages open);

}  // namespace tactus::client
