// Passes over a volume and SIRT's rays. Kernels of two indices take a voxel's place in its row, and the row.
#pragma once

#include <cstdint>

#include "kernels/tomo/view_stack.hpp"

namespace tactus {

/// A cylinder, as seen from a voxel: x and y across it in radii, and z along it in half lengths.
struct FieldOfView {
  Affine x;
  Affine y;
  Affine z;

  TACTUS_PORTABLE bool contains(int i, int j, int k) const {
    return larger(squared(x.at(i, j, k)) + squared(y.at(i, j, k)), fabsf(z.at(i, j, k))) <= 1;
  }
};

struct FinishSlab {
  Slab slab;
  FieldOfView field;
  float scale;
  float offset;

  TACTUS_PORTABLE void operator()(int i, int row) const {
    float& voxel = slab.voxels[row * slab.plane.width + i];
    const bool is_inside =
        field.contains(i, row % slab.plane.height, slab.slices.begin + row / slab.plane.height);
    voxel = offset + scale * (is_inside ? voxel : 0);
  }
};

/// A slab's rows of the coronal and the sagittal slice, side by side.
struct TakeMiddle {
  Slab slab;
  float* rows;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const auto [width, height] = slab.plane;
    const bool is_coronal = x < width;
    rows[row * (width + height) + x] =
        slab.at(is_coronal ? x : width / 2, is_coronal ? height / 2 : x - width, slab.slices.begin + row);
  }
};

/// Gives the mean over the views that see a voxel, which fades where few do.
struct DivideByCoverage {
  float* sums;
  const float* coverage;  ///< the backprojection of ones
  float least_coverage;

  TACTUS_PORTABLE void operator()(int voxel) const { sums[voxel] /= larger(coverage[voxel], least_coverage); }
};

/// Turns casts into what is missing of the measured integrals, for each millimetre of a ray in the volume.
struct SpreadResiduals {
  RayBox box;
  const RayCone* cones;
  Extent matrix;
  const float* measured;
  float cast_scale;
  float* casts;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const Ray ray = box.trace(cones[row / matrix.height], x, row % matrix.height);
    const int pixel = row * matrix.width + x;
    const float length_mm = ray.step_mm * larger(ray.end_plane - ray.first_plane, 1);
    casts[pixel] = ray.hits() ? (measured[pixel] - cast_scale * casts[pixel]) / length_mm : 0;
  }
};

/// Applies one subset's update, clears the sums for the next, and rounds the estimate for the ray caster.
struct UpdateEstimate {
  Slab estimate;
  float* sums;
  float* coverage;
  float counts_per_value;
  std::uint16_t* framed;  ///< is the estimate with an empty voxel on every side

  TACTUS_PORTABLE void operator()(int i, int row) const {
    constexpr float kLeastCoverage = 0.25F;
    const Extent plane = estimate.plane;
    const int voxel = row * plane.width + i;
    const float value =
        clamped(estimate.voxels[voxel] + sums[voxel] / larger(coverage[voxel], kLeastCoverage), 0.0F,
                UINT16_MAX / counts_per_value);
    estimate.voxels[voxel] = value;
    sums[voxel] = 0;
    coverage[voxel] = 0;
    const int framed_row = (row / plane.height + 1) * (plane.height + 2) + row % plane.height + 1;
    framed[framed_row * (plane.width + 2) + i + 1] = static_cast<int>(value * counts_per_value + 0.49F);
  }
};

/// The neighbours of voxels along one axis of a block, `distance` away. Beyond the block, a voxel stands in
/// for them.
struct AxisNeighbours {
  Vec3<int> size;
  Vec3<int> direction;  ///< a unit vector

  TACTUS_PORTABLE float at(const float* values, int i, int row, int distance) const {
    const int place = dot(direction, Vec3<int>{i, row % size.y, row / size.y}) + distance;
    const int voxel = row * size.x + i;
    const bool exists = static_cast<unsigned>(place) < static_cast<unsigned>(dot(direction, size));
    const float own = values[voxel];
    return exists ? values[voxel + distance * dot(direction, Vec3<int>{1, size.x, size.x * size.y})] : own;
  }
};

/// Smooths by the binomial 1 4 6 4 1, whose standard deviation is its spacing.
struct SmoothAlongAxis {
  AxisNeighbours neighbours;
  int spacing;
  const float* input;
  float* output;

  TACTUS_PORTABLE void operator()(int i, int row) const {
    const auto at = [&](int taps)
                        TACTUS_INLINE_LAMBDA { return neighbours.at(input, i, row, taps * spacing); };
    output[row * neighbours.size.x + i] = (at(-2) + at(2) + 4 * (at(-1) + at(1)) + 6 * at(0)) / 16;
  }
};

struct TakeFeatures {
  Vec3<int> size;
  Vec3<float> voxels_per_mm;  ///< 0 along an axis to leave out
  const float* fine;
  float* coarse_to_contrast;
  float* gradient;

  TACTUS_PORTABLE void operator()(int i, int row) const {
    const auto slope = [&](const Vec3<int>& direction) TACTUS_INLINE_LAMBDA {
      const AxisNeighbours neighbours{size, direction};
      return (neighbours.at(fine, i, row, 1) - neighbours.at(fine, i, row, -1)) / 2;
    };
    const int voxel = row * size.x + i;
    coarse_to_contrast[voxel] = fine[voxel] - coarse_to_contrast[voxel];
    gradient[voxel] =
        length(Vec3<float>{slope({1, 0, 0}) * voxels_per_mm.x, slope({0, 1, 0}) * voxels_per_mm.y,
                           slope({0, 0, 1}) * voxels_per_mm.z});
  }
};

}  // namespace tactus
