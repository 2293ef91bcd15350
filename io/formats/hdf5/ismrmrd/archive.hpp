// A recording as ISMRMRD HDF5. What the standard has no place for is in a group of its own; see
// docs/recordings.md.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "io/stream/message_sink.hpp"
#include "io/stream/message_source.hpp"

namespace tactus::io::hdf5 {

inline constexpr const char* kArchiveOrder = "recording/order";
inline constexpr const char* kArchiveTexts = "recording/texts";
inline constexpr const char* kArchiveFiles = "recording/files/";

/// Of a file that is HDF5.
bool is_archive(const std::filesystem::path& path);
std::unique_ptr<MessageSource> open_archive(const std::filesystem::path& path);
/// The bytes of a file that a setting names.
std::string read_archived_file(const std::filesystem::path& path, const std::string& name);

std::unique_ptr<MessageSink> create_archive(const std::filesystem::path& path);

}  // namespace tactus::io::hdf5
