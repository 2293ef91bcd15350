// What the volume formats share: the checks of a grid, and the way from stored numbers to values.
#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/detector/raster.hpp"
#include "io/system/byte_stream.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

inline constexpr float kAirHu = -1000;
/// The units of attenuation coefficients, as all formats spell them.
inline constexpr std::string_view kPerMillimetre = "1/mm";

struct SampleType {
  SampleKind kind;
  int bits;
};

struct Rescale {
  double slope = 1;
  double intercept = 0;
  std::optional<std::array<float, 2>> padding = {};  ///< the range of the stored values that stand for air
};

/// Voxels that follow each other without gaps.
struct VoxelStorage {
  SampleType type;
  bool big_endian = false;
  Rescale rescale = {};

  std::uint64_t size_bytes(const VoxelGrid& grid) const { return grid.voxels() * (type.bits / 8); }
};

/// Throws an Error that names `file` unless these are the sides of one volume or image within the limits.
std::array<int, 3> checked_size(const std::filesystem::path& file, std::span<const double> sides);

/// Throws an Error that names `file` if a side is 1.
void require_depth(const std::filesystem::path& file, const std::array<int, 3>& size);

/// Makes a single slice that states no thickness 1 mm thick.
void complete_flat_grid(VoxelGrid& grid);

/// Throws an Error that names `file` unless the grid has a place and fills space.
void check_placement(const std::filesystem::path& file, const VoxelGrid& grid);

void append_slice(const Raster& slice, const Rescale& rescale, std::vector<float>& values);

/// Reads `stream` to its end.
std::vector<float> read_voxels(ByteStream& stream, const VoxelGrid& grid, const VoxelStorage& storage,
                               Notes& notes);

/// The tolerance is the precision of the formats that know no shear.
inline bool are_perpendicular(const Millimetres& a, const Millimetres& b) {
  return std::abs(dot(a, b)) <= 1e-5 * length(a) * length(b);
}

}  // namespace tactus::io
