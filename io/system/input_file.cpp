#include "io/system/input_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& file, const std::string& cause) {
  fail_in(file, "cannot be read ({}); check the name and the permissions", cause);
}

}  // namespace

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  size_bytes_ =
      std::filesystem::file_size(path_, error);  // also refuses folders, and pipes, which would block
  if (error) fail_to_read(path_, error.message());
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_to_read(path_, describe_errno(errno));
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(std::uint64_t offset_bytes, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset_bytes));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path_, describe_errno(errno));
    if (count == 0) fail_in(path_, "is truncated at byte {}; copy or export it again", offset_bytes);
    offset_bytes += count;
    bytes = bytes.subspan(count);
  }
}

std::string InputFile::read_text(std::uint64_t offset_bytes, std::size_t most_bytes) const {
  const std::uint64_t left_bytes = size_bytes_ - std::min(offset_bytes, size_bytes_);
  std::string text(std::min<std::uint64_t>(most_bytes, left_bytes), '\0');
  read(offset_bytes, std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace tactus::io
