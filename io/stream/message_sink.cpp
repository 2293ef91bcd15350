#include "io/stream/message_sink.hpp"

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/text/text.hpp"

namespace tactus::io {

std::unique_ptr<MessageSink> create_message_sink(const std::filesystem::path& path) {
  constexpr auto kCreate = &FileFormat::create_message_sink;
  if (const FileFormat* format = format_by_extension(lower_case(path.native()), kCreate))
    return format->create_message_sink(path);
  fail_in<UsageError>(path, "is no format for raw data; end the name in {}", list_extensions(kCreate));
}

}  // namespace tactus::io
