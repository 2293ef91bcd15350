#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/system/input_file.hpp"

namespace tactus::io {

/// A file read from front to back. Reading past its end is an Error that names it.
class ByteStream {
 public:
  /// What surrounds a deflate stream.
  enum class Wrapper { kNone, kZlibOrGzip };

  explicit ByteStream(const std::filesystem::path& path, std::uint64_t start_bytes = 0);
  ~ByteStream();

  const std::filesystem::path& path() const { return file_.path(); }
  /// Returns the next few bytes, which stay in the stream. There are fewer where it ends first.
  std::string_view peek(std::size_t count);
  void read(std::span<std::byte> bytes);
  void skip(std::uint64_t count);
  /// The rest of the file is one deflate stream, and is read as what that holds.
  void start_inflating(Wrapper wrapper);
  /// The bound is exact, unless the stream inflates.
  std::uint64_t most_bytes_left() const;
  /// Returns how many bytes were left. A wrapper's checksum is only verified by this.
  std::uint64_t skip_to_end();

 private:
  struct Inflater;

  /// Returns how many bytes there were, at most as many as fit.
  std::size_t fetch(std::span<std::byte> bytes);
  std::size_t fetch_inflated(std::span<std::byte> bytes);
  std::size_t fetch_stored(std::span<std::byte> bytes);
  [[noreturn]] void fail_as_cut_short() const;

  InputFile file_;
  std::uint64_t fetched_bytes_ = 0;
  std::string buffer_;
  std::string_view unread_;  // the end of `buffer_`
  std::unique_ptr<Inflater> inflater_;
};

}  // namespace tactus::io
