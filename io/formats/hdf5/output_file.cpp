#include "io/formats/hdf5/output_file.hpp"

#include <array>
#include <utility>

#include "io/formats/hdf5/attributes.hpp"

namespace tactus::io::hdf5 {

OutputFile::OutputFile(const std::filesystem::path& path)
    : pending_(path), file_(create_file(pending_.temporary_path())) {
  const Handle attribute = make(H5Acreate2, file_, kVersionAttribute, H5T_NATIVE_INT,
                                make(H5Screate, H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT);
  call(H5Awrite, attribute, H5T_NATIVE_INT, &kFormatVersion);
}

Handle OutputFile::create_dataset(const char* name, hid_t type, hid_t space, hid_t properties) const {
  const Handle links = make(H5Pcreate, H5P_LINK_CREATE);
  call(H5Pset_create_intermediate_group, links, 1);
  // Without time stamps, the same images make the same bytes.
  const Handle timeless =
      properties == H5P_DEFAULT ? make(H5Pcreate, H5P_DATASET_CREATE) : make(H5Pcopy, properties);
  call(H5Pset_obj_track_times, timeless, false);
  return make(H5Dcreate2, file_, name, type, space, links, timeless, H5P_DEFAULT);
}

void OutputFile::write_number(const std::string& name, double value, const std::string& units) const {
  const Handle scalar = make(H5Screate, H5S_SCALAR);
  const Handle dataset = create_dataset(name.c_str(), H5T_NATIVE_DOUBLE, scalar);
  call(H5Dwrite, dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value);
  if (!units.empty()) write_attribute(dataset, "units", units);
}

void OutputFile::commit() {
  file_.close();
  pending_.commit();
}

List::List(const OutputFile& file, const char* name, Handle type, std::vector<hsize_t> chunk)
    : type_(std::move(type)), sizes_(std::move(chunk)) {
  const int rank = static_cast<int>(sizes_.size());
  const Handle properties = make(H5Pcreate, H5P_DATASET_CREATE);
  call(H5Pset_chunk, properties, rank, sizes_.data());
  std::vector<hsize_t> largest = sizes_;
  largest[0] = H5S_UNLIMITED;
  sizes_[0] = 0;
  dataset_ = file.create_dataset(name, type_, make(H5Screate_simple, rank, sizes_.data(), largest.data()),
                                 properties);
}

void List::append(const void* rows, hsize_t count) {
  if (count == 0) return;
  const RowSelection selection(dataset_, grow(count), count);
  call(H5Dwrite, dataset_, type_, selection.in_memory, selection.in_file, H5P_DEFAULT, rows);
}

void List::append_chunk(std::span<const std::byte> row) {
  const std::array<hsize_t, H5S_MAX_RANK> offset{grow(1)};
  call(H5Dwrite_chunk, dataset_, H5P_DEFAULT, 0, offset.data(), row.size(), row.data());
}

hsize_t List::grow(hsize_t count) {
  sizes_[0] += count;
  call(H5Dset_extent, dataset_, sizes_.data());
  return sizes_[0] - count;
}

}  // namespace tactus::io::hdf5
