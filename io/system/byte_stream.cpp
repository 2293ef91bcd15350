#include "io/system/byte_stream.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

constexpr std::size_t kBufferBytes = 16 << 10;

}  // namespace

struct ByteStream::Inflater {
  explicit Inflater(Wrapper wrapper) {
    // zlib takes the wrapper from the sign and the high bits of the window's size.
    const int window_bits = wrapper == Wrapper::kNone ? -MAX_WBITS : MAX_WBITS + 32;
    if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  int status = Z_OK;
  std::array<std::byte, kBufferBytes> input{};
};

ByteStream::ByteStream(const std::filesystem::path& path, std::uint64_t start_bytes)
    : file_(path), fetched_bytes_(std::min(start_bytes, file_.size_bytes())) {}
ByteStream::~ByteStream() = default;

std::string_view ByteStream::peek(std::size_t count) {
  if (unread_.size() < count) {
    const std::size_t kept = unread_.size();
    buffer_.erase(0, buffer_.size() - kept);
    buffer_.resize(std::max(count, kBufferBytes));
    buffer_.resize(kept + fetch(std::as_writable_bytes(std::span(buffer_)).subspan(kept)));
    unread_ = buffer_;
  }
  return unread_.substr(0, count);
}

void ByteStream::read(std::span<std::byte> bytes) {
  if (bytes.size() < kBufferBytes) peek(bytes.size());
  const std::size_t buffered = unread_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
  unread_.remove_prefix(buffered);
  bytes = bytes.subspan(buffered);
  if (!bytes.empty() && fetch(bytes) < bytes.size()) fail_as_cut_short();
}

void ByteStream::skip(std::uint64_t count) {
  while (count > 0) {
    if (peek(1).empty()) fail_as_cut_short();
    const std::size_t step = std::min<std::uint64_t>(count, unread_.size());
    unread_.remove_prefix(step);
    count -= step;
  }
}

void ByteStream::start_inflating(Wrapper wrapper) {
  fetched_bytes_ -= unread_.size();
  unread_ = {};
  inflater_ = std::make_unique<Inflater>(wrapper);
}

std::uint64_t ByteStream::most_bytes_left() const {
  constexpr int kBestDeflateRatio = 1032;
  return inflater_ ? kBestDeflateRatio * file_.size_bytes()
                   : file_.size_bytes() - fetched_bytes_ + unread_.size();
}

std::uint64_t ByteStream::skip_to_end() {
  std::uint64_t count = 0;
  while (!peek(1).empty()) count += std::exchange(unread_, {}).size();
  if (inflater_ && inflater_->status != Z_STREAM_END) fail_as_cut_short();
  return count;
}

std::size_t ByteStream::fetch(std::span<std::byte> bytes) {
  return inflater_ ? fetch_inflated(bytes) : fetch_stored(bytes);
}

std::size_t ByteStream::fetch_inflated(std::span<std::byte> bytes) {
  constexpr Bytef kGzipStart = 0x1F;
  z_stream& stream = inflater_->stream;
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  int& status = inflater_->status;
  while ((status == Z_OK || status == Z_STREAM_END) && stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(inflater_->input.data());
      stream.avail_in = fetch_stored(inflater_->input);
    }
    if (status == Z_STREAM_END) {
      // A gzip file may have several members.
      if (stream.avail_in == 0 || *stream.next_in != kGzipStart) break;
      inflateReset(&stream);
    }
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status == Z_DATA_ERROR) fail_as_damaged(path(), "it cannot be inflated");
  return bytes.size() - stream.avail_out;
}

std::size_t ByteStream::fetch_stored(std::span<std::byte> bytes) {
  const std::size_t count = std::min<std::uint64_t>(bytes.size(), file_.size_bytes() - fetched_bytes_);
  file_.read(fetched_bytes_, bytes.first(count));
  fetched_bytes_ += count;
  return count;
}

void ByteStream::fail_as_cut_short() const { fail_as_damaged(path(), "it ends too early"); }

}  // namespace tactus::io
