#include "io/formats/hdf5/xray/stack.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/process/reader_limits.hpp"
#include "io/formats/hdf5/unwritten.hpp"
#include "io/formats/hdf5/virtual_sources.hpp"
#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

namespace fs = std::filesystem;

void check_filters(const FrameStorage& storage, hid_t properties) {
  for (int index = 0; index < call(H5Pget_nfilters, properties); ++index) {
    unsigned flags = 0;
    std::size_t values = 0;
    const H5Z_filter_t filter =
        call(H5Pget_filter2, properties, index, &flags, &values, nullptr, 0, nullptr, nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    fail_in(storage.file,
            "{} needs HDF5 filter {}; set HDF5_PLUGIN_PATH to its plugin, or store it with gzip",
            storage.place, filter);
  }
}

bool has_no_fill_value(hid_t properties) {
  H5D_fill_time_t time{};
  H5D_fill_value_t value{};
  call(H5Pget_fill_time, properties, &time);
  call(H5Pfill_value_defined, properties, &value);
  return time == H5D_FILL_TIME_NEVER || value == H5D_FILL_VALUE_UNDEFINED;
}

/// Makes a cache for all chunks that one frame touches, so that none is decompressed again for the next
/// frame.
Handle access_for(hid_t properties, const std::vector<hsize_t>& frame_sizes, std::size_t value_bytes) {
  constexpr double kMostCacheBytes = 512 * kMebibyte;
  constexpr std::size_t kSlots = 65521;  // a prime, as HDF5 asks
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  call(H5Pget_chunk, properties, chunk.size(), chunk.data());
  double cache_bytes = value_bytes;
  for (std::size_t axis = 0; axis < frame_sizes.size(); ++axis) {
    const hsize_t step = std::max<hsize_t>(1, chunk[axis]);
    const hsize_t chunks = (frame_sizes[axis] + step - 1) / step;
    cache_bytes *= chunks * step;
  }
  // Without filters, HDF5 reads past a cache that is too small, straight into the frame.
  if (call(H5Pget_nfilters, properties) == 0 && chunk[frame_sizes.size() - 1] >= frame_sizes.back())
    cache_bytes = 0;
  Handle access = make(H5Pcreate, H5P_DATASET_ACCESS);
  call(H5Pset_chunk_cache, access, kSlots, std::min(cache_bytes, kMostCacheBytes), 1.0);
  return access;
}

}  // namespace

Stack::Stack(const fs::path& path, hid_t group, const std::string& name)
    : storage_{path, fmt::format("{:?}", name), {}, {}} {
  refuse_if_dangling(path, group, name);
  dataset_ = open_dataset(group, name);
  if (call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset_)) == 0) return;
  find_axes();
  find_type();
  allow_for_part(dataset_, frame_sizes_);
  const Handle properties = make(H5Dget_create_plist, dataset_);
  check_filters(storage_, properties);
  leaves_gaps_ = has_no_fill_value(properties);
  if (H5Pget_layout(properties) == H5D_VIRTUAL)
    check_virtual_sources(dataset_, storage_.file, storage_.place);
  refuse_if_unwritten(dataset_);
  if (H5Pget_layout(properties) == H5D_CHUNKED) {
    const Handle access = access_for(properties, frame_sizes_, H5Tget_size(make(H5Dget_type, dataset_)));
    dataset_.close();  // a dataset that is open keeps its cache
    dataset_ = make(H5Dopen2, group, name.c_str(), access);
  }
}

void Stack::read(hsize_t frame, void* counts) const {
  std::array<hsize_t, H5S_MAX_RANK> start{};
  start[frame_axis_] = frame;
  const Handle in_file = make(H5Dget_space, dataset_);
  call(H5Sselect_hyperslab, in_file, H5S_SELECT_SET, start.data(), nullptr, frame_sizes_.data(), nullptr);
  const Handle in_memory = make(H5Screate_simple, frame_sizes_.size(), frame_sizes_.data(), nullptr);
  if (leaves_gaps_) std::memset(counts, 0, frame_bytes());
  call(H5Dread, dataset_, needs_floats_ ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT16, in_memory, in_file,
       H5P_DEFAULT, counts);
}

void Stack::find_axes() {
  frame_sizes_ = dimensions(dataset_);
  const std::size_t rank = frame_sizes_.size();
  if (rank < 2 || (rank > 3 && std::any_of(frame_sizes_.begin() + 1, frame_sizes_.end() - 2,
                                           [](hsize_t size) { return size != 1; }))) {
    fail_in(storage_.file, "{} has the shape [{}]; store it as [frame, y, x]", storage_.place,
            fmt::join(frame_sizes_, ", "));
  }
  frame_axis_ = rank == 3 && text_attribute(dataset_, "axes").starts_with("y:") ? 1 : 0;
  storage_.matrix = checked_matrix(storage_.file, frame_sizes_.back(), frame_sizes_[rank - 2 - frame_axis_]);
  frames_ = rank == 2 ? 1 : std::exchange(frame_sizes_[frame_axis_], 1);
}

void Stack::find_type() {
  const Handle type = make(H5Dget_type, dataset_);
  const std::size_t bits = 8 * H5Tget_size(type);
  const bool is_integer = H5Tget_class(type) == H5T_INTEGER;
  if (!is_integer && H5Tget_class(type) != H5T_FLOAT) {
    fail_in(storage_.file, "{} does not hold real numbers, as X-ray frames do; pass raw data",
            storage_.place);
  }
  // HDF5 trusts these, and would make pixels of what lies beyond one.
  if (bits > 128 || H5Tget_precision(type) == 0 ||
      H5Tget_precision(type) + call(H5Tget_offset, type) > bits) {
    throw Hdf5Error("the type of its pixels is impossible");
  }
  const bool is_unsigned = is_integer && H5Tget_sign(type) == H5T_SGN_NONE;
  needs_floats_ = !is_unsigned || bits > 16;
  if (is_integer && bits <= 16) storage_.coding.highest = (1 << (is_unsigned ? bits : bits - 1)) - 1;
}

}  // namespace tactus::io::hdf5
