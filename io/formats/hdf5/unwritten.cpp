#include "io/formats/hdf5/unwritten.hpp"

#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "io/formats/hdf5/input.hpp"

namespace tactus::io::hdf5 {
namespace {

template <class Sizes>
double product(const Sizes& sizes, std::size_t count) {
  return std::accumulate(sizes.begin(), sizes.begin() + count, 1.0, std::multiplies<>());
}

double values_in_chunks(hid_t dataset, hid_t properties) {
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  const int rank = call(H5Pget_chunk, properties, chunk.size(), chunk.data());
  hsize_t chunks = 0;
  call(H5Dget_num_chunks, dataset, make(H5Dget_space, dataset), &chunks);
  return chunks * product(chunk, rank);
}

double values_in_sources(hid_t properties) {
  std::size_t sources = 0;
  call(H5Pget_virtual_count, properties, &sources);
  double values = 0;
  for (std::size_t index = 0; index < sources; ++index) {
    const hssize_t mapped = H5Sget_select_npoints(make(H5Pget_virtual_vspace, properties, index));
    values += mapped < 0 ? INFINITY : mapped;  // an unlimited selection grows with its sources
  }
  return values;
}

/// Returns an upper bound.
double written_values(hid_t dataset) {
  const Handle properties = make(H5Dget_create_plist, dataset);
  if (H5Pget_layout(properties) == H5D_CHUNKED) return values_in_chunks(dataset, properties);
  if (H5Pget_layout(properties) == H5D_VIRTUAL) return values_in_sources(properties);
  return call(H5Pget_external_count, properties) > 0 || H5Dget_storage_size(dataset) > 0 ? INFINITY : 0;
}

}  // namespace

void refuse_if_unwritten(hid_t dataset) {
  // Writers leave out darks that are all zero, and the end of a scan that was stopped.
  constexpr double kHarmlessValues = 1 << 24;
  constexpr double kLeastWrittenShare = 0.01;
  const std::vector<hsize_t> sizes = dimensions(dataset);
  const double claimed = product(sizes, sizes.size());
  if (claimed <= kHarmlessValues) return;
  if (const double written = written_values(dataset); written < kLeastWrittenShare * claimed) {
    throw Hdf5Error(
        fmt::format("it claims {} values, of which {} were ever written", fmt::join(sizes, " x "), written));
  }
}

}  // namespace tactus::io::hdf5
