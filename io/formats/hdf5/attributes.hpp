// The attributes of the HDF5 files that Tactus writes.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

void write_attribute(hid_t object, const char* name, const std::string& text);
void write_attribute(hid_t object, const char* name, std::span<const double> numbers,
                     const std::vector<hsize_t>& shape);

/// Returns false unless the attribute is there, with just as many numbers.
bool read_attribute(hid_t object, const char* name, std::span<double> numbers);

/// Throws an Error if a later Tactus wrote the file in a way that this one does not know.
void check_version(const std::filesystem::path& path, hid_t file, std::string_view other_remedy);

}  // namespace tactus::io::hdf5
