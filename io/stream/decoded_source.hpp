#pragma once

#include "io/stream/message_source.hpp"

namespace tactus::io {

/// Gives the frames that the service would make of the messages, but by `options`. Errors name `path`.
std::unique_ptr<FrameSource> decode_messages(const std::filesystem::path& path,
                                             std::unique_ptr<MessageSource> messages,
                                             const SourceOptions& options);

/// Returns what the messages before the first data ask for. It reads them, and the first message of data too.
mrd::Configuration starting_configuration(const std::filesystem::path& path, MessageSource& messages);

/// Whether it is a configuration text in XML. That is meant for Gadgetron, and says nothing to Tactus.
bool is_foreign_configuration(const mrd::Message& message);

}  // namespace tactus::io
