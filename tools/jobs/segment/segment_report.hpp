// What is told of a segmentation, by `tactus segment` and by the service alike.
#pragma once

#include <string>

#include "recon/analysis/random_walker.hpp"

namespace tactus::tools {

/// The voxels of each of the problem's labels.
std::vector<std::size_t> count_labels(const walker::Problem& problem, const Volume& labels);

/// The grid, each label's size, and the solver's figures. See docs/segmentation.md.
std::string segment_json(const walker::Problem& problem, const walker::Result& result,
                         bool has_spacing = true);

/// The labels in colour over the image: its one slice, or three through a seed of the smallest region.
std::string labels_png(const walker::Problem& problem, const Volume& labels);

}  // namespace tactus::tools
