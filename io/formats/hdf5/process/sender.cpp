#include "io/formats/hdf5/process/sender.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <exception>
#include <new>
#include <system_error>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/hdf5/process/reader_limits.hpp"
#include "io/formats/hdf5/process/reader_packets.hpp"

namespace tactus::io::hdf5 {
namespace {

/// Skips the offers that were left over from the last order. Ends the process if the receiver is gone.
template <class Content>
Content await_packet(int socket) {
  for (Content packet{};;) {
    const ssize_t size = TEMP_FAILURE_RETRY(recv(socket, &packet, sizeof packet, 0));
    if (size <= 0) _exit(0);
    if (size == sizeof packet) return packet;
  }
}

void produce_for(const ReadOrder& order, ItemSender& out) {
  const std::filesystem::path path = order.path.data();
  const std::filesystem::path canonical_path = order.canonical_path.data();
  std::error_code ignored;
  std::filesystem::current_path(order.folder.data(), ignored);
  // Links to other files start from the name as given, but one such as /dev/stdin means another file here.
  const bool is_same = canonical_path.empty() || std::filesystem::equivalent(path, canonical_path, ignored);
  try {
    const std::filesystem::path& name = is_same ? path : canonical_path;
    allow_for_file(std::filesystem::file_size(name, ignored));
    order.produce({path, open_file_read_only(name), order.argument.data()}, out);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    fail_as_damaged(path, "reading it takes too much memory");
  } catch (const std::exception& failure) {
    fail_as_damaged(path, failure.what());
  }
}

}  // namespace

void ItemSender::put_bytes(std::span<const std::byte> bytes) {
  put_filled(bytes.size(), [&](void* to) { std::ranges::copy(bytes, static_cast<std::byte*>(to)); });
}

void ItemSender::put_lines(const std::vector<std::string>& lines) {
  put(lines.size());
  for (const std::string& line : lines) put_text(line);
}

void ItemSender::put_error(std::string_view message) {
  std::ranges::copy(message, static_cast<char*>(reserve(message.size())));
  commit(message.size(), true);
}

void* ItemSender::reserve(std::size_t size_bytes) {
  for (;;) {
    if (!has_offer_) await_offer();
    const std::span<std::byte> rest = blocks_[0].bytes().subspan(used_bytes_);
    if (ItemHeader::room_for(size_bytes) <= rest.size()) return rest.data() + sizeof(ItemHeader);
    hand_over(size_bytes);
  }
}

void ItemSender::commit(std::size_t size_bytes, bool is_error) {
  const ItemHeader header{size_bytes, is_error};
  std::memcpy(blocks_[0].bytes().data() + used_bytes_, &header, sizeof header);
  used_bytes_ += ItemHeader::room_for(size_bytes);
  note_progress();
}

void ItemSender::finish() {
  if (!has_offer_) await_offer();
  hand_over(0, true);
}

void ItemSender::hand_over(std::size_t next_item_bytes, bool is_last) {
  if (!std::exchange(has_offer_, false)) return;
  const FilledBlock filled{std::exchange(used_bytes_, 0), next_item_bytes, is_last};
  if (TEMP_FAILURE_RETRY(send(socket_, &filled, sizeof filled, MSG_NOSIGNAL)) < 0) _exit(0);
}

void ItemSender::await_offer() {
  const auto name = await_packet<SharedBlock::Name>(socket_);
  std::swap(blocks_[0], blocks_[1]);
  if (blocks_[0].name().id != name.id) blocks_[0] = SharedBlock(name);
  has_offer_ = true;
}

void serve_receivers(int socket) {
  for (;;) {
    const auto order = await_packet<ReadOrder>(socket);
    setpriority(PRIO_PROCESS, 0, order.niceness);  // a job's reader gives way to live scans, as the job does
    limit_reader();
    ItemSender out(socket);
    try {
      produce_for(order, out);
    } catch (const Error& error) {
      out.put_error(error.what());
      return out.flush();
    }
    out.finish();
    // The reader may stay idle for long.
    H5garbage_collect();
    malloc_trim(0);
  }
}

}  // namespace tactus::io::hdf5
