// What an overlay draws, as splats in the CT's coordinates.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <vector>

#include "kernels/math/volume.hpp"
#include "kernels/overlay/overlay_kernels.hpp"

namespace tactus::overlay {

inline constexpr std::uint32_t kRingBit = 1U << 31;

/// Splats of one shape.
struct Layer {
  std::vector<Splat> splats;
  std::array<Millimetres, 3> half_axes{};
  float least_radius_lines = 0;  ///< counts the widths of an outline
};

// These two throw an Error if the surface has more voxels than a frame has time for.

/// Returns the surface of the voxels from `low_hu` up. Those above `high_hu` are bone, and are left out with
/// their neighbours, whose values are partly the bone's.
Layer threshold_surface(const Volume& ct_hu, float low_hu,
                        float high_hu = std::numeric_limits<float>::infinity());
/// Returns the surface of each label above 0. Throws an Error unless all values are whole numbers.
Layer label_surfaces(const Volume& labels);

/// Returns a dot and a ring for each point, which keep their size in the image.
std::array<Layer, 2> point_marks(std::span<const Millimetres> points);

}  // namespace tactus::overlay
