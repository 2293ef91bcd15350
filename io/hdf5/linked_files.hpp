#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

/// The files that an HDF5 file's external links and virtual datasets name, and those that they name in turn.
/// Empty for any other file. Damage is left for a reader to report.
std::vector<std::filesystem::path> linked_files(const std::filesystem::path& path);

/// HDF5 reads the parts of a virtual dataset that it cannot open as zeros. This throws an Error instead,
/// which calls the dataset `place` in `path`.
void check_virtual_sources(hid_t dataset, const std::filesystem::path& path, const std::string& place);

}  // namespace tactus::io::hdf5
