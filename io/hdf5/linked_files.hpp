#pragma once

#include <filesystem>
#include <vector>

namespace tactus::io::hdf5 {

/// The files that an HDF5 file's external links and virtual datasets name, and those that they name in turn.
/// Empty for any other file. Damage is left for a reader to report.
std::vector<std::filesystem::path> linked_files(const std::filesystem::path& path);

}  // namespace tactus::io::hdf5
