#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace tactus::io {

/// An ordinary file, open for reading only. Failures are Errors that name it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size_bytes() const { return size_bytes_; }

  /// Fills all of `bytes`.
  void read(std::uint64_t offset_bytes, std::span<std::byte> bytes) const;
  /// The text is shorter where the file ends first.
  std::string read_text(std::uint64_t offset_bytes, std::size_t most_bytes) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_bytes_ = 0;
};

}  // namespace tactus::io
