// What holds of all that a parser accepts, and the means to feed one.
#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "io/frame_source.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::fuzz {

/// Throws std::logic_error unless it holds.
void require(bool holds, const char* property);

/// False if `parse` throws an Error, which has to give a cause.
bool accepts(const std::function<void()>& parse);
/// Tries them all.
bool any_accepts(std::initializer_list<std::function<void()>> parsers);

/// An input of several files has a line of "--8<--" between them. Missing parts are empty.
std::vector<std::string_view> parts_of(std::string_view input, std::size_t count);
std::filesystem::path written(const std::filesystem::path& path, std::string_view bytes);

/// Reads the first few, which have to fit the description. Returns them.
std::vector<io::Frame> check_frames(io::FrameSource& source);
void check_frames(const std::filesystem::path& path, const io::SourceOptions& options = {});
void check_views(const std::vector<ViewGeometry>& views);
/// As a CT and as an image to segment.
bool accepts_volume(const std::filesystem::path& path);

}  // namespace tactus::fuzz
