// Which of a folder's pictures belong together.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/detector/folder_listing.hpp"

namespace tactus::io {

/// Whether the extension is that of a picture which Tactus reads.
bool is_named_as_picture(const std::filesystem::path& path);

/// Removes a picture's extension from the name. The number in "run.0001" is no extension.
std::string picture_stem(const std::filesystem::path& path);

/// Whether its name says that a file or folder holds previews, reconstructions or the like.
bool is_named_as_product(const std::filesystem::path& path);
/// Whether it is named as a product, or as a view for finding the axis.
bool is_named_as_extra(const std::filesystem::path& path);

/// Whether so many views are too few to be a scan of their own beside a run.
bool are_few_views(std::size_t count, std::size_t of_run);

/// Moves to `ignored` those pictures that have the name of one in a commoner or better format.
void drop_copies(std::vector<FrameFile>& files, std::vector<std::filesystem::path>& ignored);

/// Whether they are more than a stray picture, previews and the like aside.
bool may_be_run(const std::vector<FrameFile>& images);

enum class RunOf { kViews, kSlices };

/// Moves to `ignored` those of `images` that are no part of the run, and orders the rest by their names.
/// Throws an Error if they hold several runs, if a picture may or may not belong, if slices are missing, or
/// if one of the `ignored` is a frame in a format that is not read.
void keep_one_run(const std::filesystem::path& folder, RunOf kind, std::vector<FrameFile>& images,
                  std::vector<std::filesystem::path>& ignored);

}  // namespace tactus::io
