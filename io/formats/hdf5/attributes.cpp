#include "io/formats/hdf5/attributes.hpp"

#include <utility>

#include "io/formats/hdf5/output_file.hpp"

namespace tactus::io::hdf5 {

void write_attribute(hid_t object, const char* name, const std::string& text) {
  const Handle type = text_type();
  const Handle scalar = make(H5Screate, H5S_SCALAR);
  const char* const letters = text.c_str();
  call(H5Awrite, make(H5Acreate2, object, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT), type, &letters);
}

void write_attribute(hid_t object, const char* name, std::span<const double> numbers,
                     const std::vector<hsize_t>& shape) {
  const Handle space = make(H5Screate_simple, shape.size(), shape.data(), nullptr);
  const Handle attribute = make(H5Acreate2, object, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT);
  call(H5Awrite, attribute, H5T_NATIVE_DOUBLE, numbers.data());
}

bool read_attribute(hid_t object, const char* name, std::span<double> numbers) {
  if (call(H5Aexists, object, name) == 0) return false;
  const Handle attribute = make(H5Aopen, object, name, H5P_DEFAULT);
  if (std::cmp_not_equal(call(H5Sget_simple_extent_npoints, make(H5Aget_space, attribute)), numbers.size()))
    return false;
  call(H5Aread, attribute, H5T_NATIVE_DOUBLE, numbers.data());
  return true;
}

void check_version(const std::filesystem::path& path, hid_t file, std::string_view other_remedy) {
  if (call(H5Aexists, file, kVersionAttribute) == 0) return;  // Another program has made the file.
  double version = 0;
  if (!read_attribute(file, kVersionAttribute, {&version, 1}))
    throw Hdf5Error("its version is not one number");
  if (version > kFormatVersion) {
    fail_in(path, "has format version {}, but this Tactus reads up to {}; update Tactus or {}", version,
            kFormatVersion, other_remedy);
  }
}

}  // namespace tactus::io::hdf5
