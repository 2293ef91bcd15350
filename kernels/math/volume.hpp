// Volumes and X-ray views on the host, in DICOM patient coordinates (LPS).
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "kernels/math/vec3.hpp"

namespace tactus {

using Millimetres = Vec3<double>;

/// The centre of voxel (i, j, k) lies at origin + i · steps[0] + j · steps[1] + k · steps[2]. The steps are
/// linearly independent, but need be neither orthogonal nor right-handed.
struct VoxelGrid {
  std::array<int, 3> size{};
  Millimetres origin{};
  std::array<Millimetres, 3> steps{};

  std::size_t voxels() const { return std::size_t{1} * size[0] * size[1] * size[2]; }
};

struct Volume {
  VoxelGrid grid;
  std::vector<float> values;  ///< [k][j][i], all finite; a CT's are in HU
};

/// Pixel (column, row) of a view of w × h lies at detector + (column − (w − 1)/2) · u + (row − (h − 1)/2) ·
/// v.
struct ViewGeometry {
  Millimetres source{};
  Millimetres detector{};
  Millimetres u{};
  Millimetres v{};
};

/// The views of a tomographic scan, in the order of its images.
struct ScanGeometry {
  std::vector<ViewGeometry> views;
  bool is_parallel = false;  ///< then all rays of a view run as the one from its source to its detector
};

/// The first three rows of a 4 × 4 matrix that moves points.
using Transform = std::array<std::array<double, 4>, 3>;
inline constexpr Transform kIdentity{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};

}  // namespace tactus
