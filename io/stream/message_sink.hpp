// The messages of one scan to a file. See docs/formats/recordings.md.
#pragma once

#include <filesystem>
#include <memory>

#include "io/mrd/message.hpp"

namespace tactus::io {

class MessageSink {
 public:
  /// Without finish(), nothing is left on disk.
  virtual ~MessageSink() = default;

  virtual void write(const mrd::Message& message) = 0;
  /// Adds a file that a setting names. Call it once for each name.
  virtual void add_side_file(const std::string& name, std::string_view bytes) = 0;
  virtual void finish() = 0;
};

/// Chooses the format by the extension.
std::unique_ptr<MessageSink> create_message_sink(const std::filesystem::path& path);

}  // namespace tactus::io
