// What a batch leaves in its output folder. Each is on the disk on return. After an Error, older results are
// as they were.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "tools/outputs/access_limit.hpp"

namespace tactus::tools::batch {

/// Also makes those above it. One that exists is left as it is. The path is absolute.
void make_folders(const std::filesystem::path& folder, const AccessLimit& limit);

void publish_file(const std::filesystem::path& path, std::string_view bytes, AccessLimit limit);

/// Gives `results` the `name`, in place of an older folder, of which the entries `kept` are taken over.
void publish_folder(const std::filesystem::path& results, const std::filesystem::path& name,
                    AccessLimit limit, const std::vector<std::filesystem::path>& kept);

}  // namespace tactus::tools::batch
