#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace tactus::tools {

/// The frames of an older PNG sequence that a new one of `frames` does not replace. They follow it without a
/// gap, or else are pictures of the same size and kind as those before the gap or as `new_frame`.
std::vector<std::filesystem::path> older_frames(const std::filesystem::path& pattern, std::size_t frames,
                                                const std::filesystem::path& new_frame);

}  // namespace tactus::tools
