// A recording as ISMRMRD HDF5. What the standard has no place for is in a group of its own; see
// docs/formats/recordings.md.
#pragma once

#include <filesystem>
#include <string>

namespace tactus::io::hdf5 {

inline constexpr const char* kArchiveOrder = "recording/order";
inline constexpr const char* kArchiveTexts = "recording/texts";
inline constexpr const char* kArchiveFiles = "recording/files/";

/// Returns the bytes of a file that a setting names.
std::string read_archived_file(const std::filesystem::path& path, const std::string& name);

}  // namespace tactus::io::hdf5
