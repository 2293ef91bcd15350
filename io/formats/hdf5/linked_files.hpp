#pragma once

#include <filesystem>
#include <vector>

namespace tactus::io::hdf5 {

/// Lists the files that an HDF5 file's external links, virtual datasets and external storage name, and those
/// that they name in turn. A file that does not open as HDF5 has none. Throws an Error if damage hides some
/// of its links.
std::vector<std::filesystem::path> linked_files(const std::filesystem::path& path);

/// Returns the existing files among those that HDF5 tries for a `name` that stands in `holder`.
std::vector<std::filesystem::path> places_of(const std::filesystem::path& name,
                                             const std::filesystem::path& holder);

}  // namespace tactus::io::hdf5
