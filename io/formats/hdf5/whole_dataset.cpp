#include "io/formats/hdf5/whole_dataset.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/process/reader_limits.hpp"
#include "io/limits.hpp"

namespace tactus::io::hdf5 {
namespace {

/// A chunk that two slabs share is unpacked twice.
hsize_t rows_in_slab(hid_t dataset, std::size_t row_bytes) {
  constexpr std::size_t kUsualSlabBytes = kMebibyte / 4;
  constexpr std::size_t kMostSlabBytes = 256 * kMebibyte;
  const hsize_t most = std::max<hsize_t>(1, kMostSlabBytes / row_bytes);
  const Handle properties = make(H5Dget_create_plist, dataset);
  if (H5Pget_layout(properties) == H5D_VIRTUAL) return most;
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  if (H5Pget_layout(properties) == H5D_CHUNKED) call(H5Pget_chunk, properties, chunk.size(), chunk.data());
  const hsize_t step = std::clamp<hsize_t>(chunk[0], 1, most);
  return step * std::max<hsize_t>(1, kUsualSlabBytes / row_bytes / step);
}

}  // namespace

void put_dataset(ItemSender& out, hid_t dataset, hid_t type) {
  const std::size_t bytes =
      H5Tget_size(type) * call(H5Sget_simple_extent_npoints, make(H5Dget_space, dataset));
  if (bytes == 0) return;
  std::vector<hsize_t> slab = dimensions(dataset);
  if (slab.empty()) throw Hdf5Error("an array has no dimensions");
  const hsize_t rows = slab[0];
  const std::size_t row_bytes = bytes / rows;
  slab[0] = std::min(rows, rows_in_slab(dataset, row_bytes));
  allow_for_part(dataset, slab);
  for (hsize_t first = 0; first < rows; first += slab[0]) {
    const hsize_t count = std::min(slab[0], rows - first);
    const RowSelection selection(dataset, first, count);
    out.put_filled(count * row_bytes, [&](void* values) {
      std::memset(values, 0, count * row_bytes);  // without a fill value, HDF5 skips what was never written
      call(H5Dread, dataset, type, selection.in_memory, selection.in_file, H5P_DEFAULT, values);
    });
  }
}

}  // namespace tactus::io::hdf5
