#include "io/formats/hdf5/process/receiver.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/hdf5/process/reader_launcher.hpp"
#include "io/formats/hdf5/process/reader_limits.hpp"
#include "io/formats/hdf5/process/reader_packets.hpp"
#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

[[noreturn]] void fail_without_reader(const std::filesystem::path& path, const std::string& cause) {
  fail_in(path,
          "cannot be read, for want of a process to read it in ({}); free some memory, or restart Tactus",
          cause);
}

[[noreturn]] void fail_as_ended(const std::filesystem::path& path, ReaderEnd end) {
  if (end.start_error != 0) fail_without_reader(path, describe_errno(end.start_error));
  if (WIFSIGNALED(end.wait_status) && WTERMSIG(end.wait_status) == SIGKILL)
    fail_without_reader(path, "it was killed");
  const bool is_stuck = WIFEXITED(end.wait_status) && WEXITSTATUS(end.wait_status) == kStuckStatus;
  fail_as_damaged(path, fmt::format("{} {}", kLibraryFault, is_stuck ? "gets stuck in it" : "crashes on it"));
}

/// A failure is ignored, since the reader's last packet tells why it takes no more.
template <class Content>
void send_packet(const Descriptor& socket, const Content& packet) {
  TEMP_FAILURE_RETRY(send(socket.get(), &packet, sizeof packet, MSG_NOSIGNAL));
}

ReadOrder::Text as_order_text(std::string_view text) {
  ReadOrder::Text letters{};
  text.copy(letters.data(), letters.size() - 1);
  return letters;
}

}  // namespace

ItemReceiver::ItemReceiver(std::filesystem::path path, Producer* produce, std::string_view argument)
    : path_(std::move(path)), use_(path_), socket_(IdleReader::of_program().take(use_)) {
  try {
    if (!socket_.is_open()) socket_ = launch_reader(serve_receivers);
  } catch (const std::system_error& error) {
    fail_without_reader(path_, error.code().message());
  }
  std::error_code ignored;
  send_packet(
      socket_,
      ReadOrder{produce, use_.niceness, as_order_text(std::filesystem::current_path(ignored).native()),
                as_order_text(path_.native()),
                as_order_text(std::filesystem::canonical(path_, ignored).native()), as_order_text(argument)});
  offer(blocks_[0]);
}

std::string_view ItemReceiver::take_text() {
  const std::span<const char> letters = take_array<char>();
  return {letters.data(), letters.size()};
}

std::optional<mrd::Message> ItemReceiver::take_message() {
  std::string_view bytes = take_text();
  if (bytes.empty()) return std::nullopt;
  return on_behalf_of(path_, [&] { return mrd::Message::take_first(bytes); });
}

std::vector<std::string> ItemReceiver::take_lines() {
  std::vector<std::string> lines;
  for (auto count = take<std::size_t>(); count > 0; --count) lines.emplace_back(take_text());
  return lines;
}

void ItemReceiver::require(bool holds) const {
  if (!holds) fail_as_damaged(path_, fmt::format("{} makes nonsense of it", kLibraryFault));
}

std::span<const std::byte> ItemReceiver::take_bytes() {
  if (!error_.empty()) throw Error(error_);
  try {
    while (rest_.empty()) await_block();
    ItemHeader header{};
    require(rest_.size() >= sizeof header);
    std::memcpy(&header, rest_.data(), sizeof header);
    require(header.size_bytes < rest_.size() && ItemHeader::room_for(header.size_bytes) <= rest_.size());
    const std::span<const std::byte> bytes = rest_.subspan(sizeof header, header.size_bytes);
    rest_ = rest_.subspan(ItemHeader::room_for(header.size_bytes));
    if (header.is_error != 0)
      throw Error(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    return bytes;
  } catch (const Error& error) {
    error_ = error.what();
    throw;
  }
}

void ItemReceiver::offer(SharedBlock& block) {
  try {
    if (block.bytes().size() < block_bytes_) block = SharedBlock(block_bytes_);
  } catch (const std::system_error& error) {
    fail_in(path_, "cannot be read, for want of {} bytes of shared memory ({})", block_bytes_,
            error.code().message());
  }
  send_packet(socket_, block.name());
}

void ItemReceiver::await_block() {
  require(socket_.is_open());
  // Many callers only look at a file's beginning, so reading ahead starts with the second block.
  if (blocks_taken_ == 1) offer(blocks_[1]);
  if (blocks_taken_ >= 1) offer(blocks_[(blocks_taken_ - 1) % 2]);

  std::array<std::byte, sizeof(FilledBlock)> packet{};
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.get(), packet.data(), packet.size(), 0));
  if (size == sizeof(ReaderEnd)) {
    ReaderEnd end;
    std::memcpy(static_cast<void*>(&end), packet.data(), sizeof end);
    fail_as_ended(path_, end);
  }
  if (size != sizeof(FilledBlock)) fail_without_reader(path_, "it is gone");
  const auto filled = std::bit_cast<FilledBlock>(packet);
  const std::span<const std::byte> block = blocks_[blocks_taken_++ % 2].bytes();
  require(filled.used_bytes <= block.size() && filled.next_item_bytes <= kMaxSideFileBytes);
  rest_ = block.first(filled.used_bytes);
  if (filled.is_last != 0) IdleReader::of_program().keep(use_, std::move(socket_));
  constexpr std::size_t kSpareBytes = 4096;  // for the small items between two large ones
  block_bytes_ = std::max(block_bytes_, ItemHeader::room_for(filled.next_item_bytes) + kSpareBytes);
}

}  // namespace tactus::io::hdf5
