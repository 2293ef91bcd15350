#include "io/formats/hdf5/global_heap.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

static_assert(std::endian::native == std::endian::little);

struct CollectionHeader {
  std::array<char, 4> signature;
  std::uint8_t version;
  std::array<std::uint8_t, 3> reserved;
  std::uint64_t size_bytes;  // with this header
};

struct ObjectHeader {
  std::uint16_t index;  // 0 is the free space at the end
  std::uint16_t reference_count;
  std::uint32_t reserved;
  std::uint64_t size_bytes;  // without this header and the padding
};

constexpr std::size_t kObjectAlignment = 8;
/// This has room for the longest readout, and as much again.
constexpr std::size_t kMaxCollectionBytes = 2 * sizeof(float[2]) * kMaxSamplesPerReadout * kMaxCoils;

template <class Header>
Header header_at(std::span<const std::byte> bytes) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

/// Converts an array to its reference. What HDF5 hands over from the file is the reference already.
herr_t keep_reference(hid_t from, hid_t to, H5T_cdata_t* state, std::size_t /*count*/, std::size_t /*stride*/,
                      std::size_t /*background_stride*/, void* /*values*/, void* /*background*/,
                      hid_t /*transfer*/) {
  if (state->command != H5T_CONV_INIT) return 0;
  state->need_bkg = H5T_BKG_NO;
  return H5Tget_size(from) == sizeof(HeapReference) && H5Tget_size(to) == sizeof(HeapReference) ? 0 : -1;
}

/// This is not always the file that was opened, as a dataset may be an external link.
std::string file_name_of(hid_t dataset) {
  std::string name(call(H5Fget_name, dataset, nullptr, 0), '\0');
  call(H5Fget_name, dataset, name.data(), name.size() + 1);
  return name;
}

}  // namespace

Handle heap_reference_type() {
  Handle type = make(H5Tcreate, H5T_OPAQUE, sizeof(HeapReference));
  [[maybe_unused]] static const herr_t registered_once =
      call(H5Tregister, H5T_PERS_SOFT, "tactus heap reference", make(H5Tvlen_create, H5T_NATIVE_FLOAT), type,
           keep_reference);
  return type;
}

GlobalHeap::Location GlobalHeap::location_of(hid_t dataset) {
  const Handle properties = make(H5Fget_create_plist, make(H5Iget_file_id, dataset));
  std::size_t address_bytes = 0;
  std::size_t length_bytes = 0;
  call(H5Pget_sizes, properties, &address_bytes, &length_bytes);
  if (address_bytes != 8 || length_bytes != 8) throw Hdf5Error("its addresses are not of 64 bits");
  hsize_t user_block_bytes = 0;
  call(H5Pget_userblock, properties, &user_block_bytes);
  return {file_name_of(dataset), user_block_bytes};
}

std::span<const std::byte> GlobalHeap::read(HeapReference reference, std::size_t element_bytes) {
  if (reference.elements == 0) return {};
  const Collection& collection = fetch(reference.collection_address);
  auto rest = std::span(collection.buffer).first(collection.size_bytes).subspan(sizeof(CollectionHeader));
  while (rest.size() >= sizeof(ObjectHeader)) {
    const auto object = header_at<ObjectHeader>(rest);
    rest = rest.subspan(sizeof object);
    if (object.index == 0 || object.size_bytes > rest.size()) break;
    if (object.index == reference.object_index) {
      if (object.size_bytes != reference.elements * element_bytes) break;
      return rest.first(object.size_bytes);
    }
    const std::size_t padded_bytes =
        (object.size_bytes + kObjectAlignment - 1) / kObjectAlignment * kObjectAlignment;
    rest = rest.subspan(std::min(padded_bytes, rest.size()));
  }
  throw Hdf5Error("an array is missing from its heap");
}

const GlobalHeap::Collection& GlobalHeap::fetch(std::uint64_t address) {
  const auto is_wanted = [&](const Collection& c) { return c.size_bytes != 0 && c.address == address; };
  auto* found = std::find_if(recent_.begin(), recent_.end(), is_wanted);
  if (found == recent_.end()) load(address, *--found);
  std::rotate(recent_.begin(), found, found + 1);
  return recent_.front();
}

void GlobalHeap::load(std::uint64_t address, Collection& collection) {
  const std::uint64_t start = base_address_ + address;
  const std::uint64_t available_bytes = file_.size_bytes() - std::min(start, file_.size_bytes());
  if (available_bytes < sizeof(CollectionHeader)) throw Hdf5Error("an array lies beyond the end");
  const auto read_part = [&](std::size_t from, std::size_t to) {
    if (to > collection.buffer.size()) collection.buffer.resize(to);
    if (to > from) file_.read(start + from, std::span(collection.buffer).subspan(from, to - from));
  };

  // Collections tend to be alike, so a guess at the size usually saves the second read.
  const auto guess_bytes =
      std::clamp<std::uint64_t>(recent_.front().size_bytes, sizeof(CollectionHeader), available_bytes);
  collection.size_bytes = 0;
  read_part(0, guess_bytes);
  const auto header = header_at<CollectionHeader>(collection.buffer);
  if (std::string_view(header.signature.data(), header.signature.size()) != "GCOL" || header.version != 1 ||
      header.size_bytes < sizeof header ||
      header.size_bytes > std::min<std::uint64_t>(available_bytes, kMaxCollectionBytes)) {
    throw Hdf5Error("a heap of arrays has no valid header");
  }
  read_part(guess_bytes, header.size_bytes);
  collection.address = address;
  collection.size_bytes = header.size_bytes;
}

}  // namespace tactus::io::hdf5
