#pragma once

#include <filesystem>
#include <string>

#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {

/// HDF5 reads the parts of a virtual dataset that it cannot open as zeros. This throws an Error instead,
/// which calls the dataset `place` in `path`.
void check_virtual_sources(hid_t dataset, const std::filesystem::path& path, const std::string& place);

}  // namespace tactus::io::hdf5
