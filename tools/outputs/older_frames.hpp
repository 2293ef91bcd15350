#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace tactus::tools {

/// The further frames of the PNG sequence whose start a new one of `frames` replaces. They follow with hardly
/// a gap, and are pictures of the same size and kind as that start.
std::vector<std::filesystem::path> older_frames(const std::filesystem::path& pattern, std::size_t frames);

}  // namespace tactus::tools
