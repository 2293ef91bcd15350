#pragma once

#include "io/stream/message_source.hpp"
#include "io/system/input_file.hpp"

namespace tactus::io {

/// Whether the file begins with a configuration or a header message.
bool is_message_stream(const InputFile& file);

/// Reads as far as the file reaches now, so the service may still be writing it.
std::unique_ptr<MessageSource> open_message_stream(const std::filesystem::path& path);

}  // namespace tactus::io
