// Files that outlast a power cut. Failures are Errors that name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "io/system/descriptor.hpp"
#include "io/system/pending_file.hpp"

namespace tactus::service {

/// Waits until a file's contents, or a folder's names, are on the disk.
void flush_to_disk(const std::filesystem::path& path);

/// Makes a folder for its owner alone. One that exists is left as it is.
void make_private_folder(const std::filesystem::path& folder);

void commit_durably(io::PendingFile& file);
void write_durably(const std::filesystem::path& path, std::string_view bytes);
std::string read_whole(const std::filesystem::path& path);

/// Removes what has a temporary name, and so was being written or deleted when a service stopped.
void remove_leftovers(const std::filesystem::path& folder);

/// Names arrays and jobs. Unlike a count, it does not come again after a deletion and a restart.
std::string random_id();
bool is_id(std::string_view text);

/// Keeps other processes out of a folder for as long as the result is open.
io::Descriptor lock_folder(const std::filesystem::path& folder);

}  // namespace tactus::service
