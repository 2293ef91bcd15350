#pragma once

#include <filesystem>
#include <memory>

#include "io/acquisition_reader.hpp"
#include "io/notes.hpp"

namespace tactus::io::hdf5 {

/// Null unless the HDF5 file holds ISMRMRD raw data. `notes` is used during this call only.
std::unique_ptr<AcquisitionReader> open_kspace(const std::filesystem::path& path, Notes& notes);

}  // namespace tactus::io::hdf5
