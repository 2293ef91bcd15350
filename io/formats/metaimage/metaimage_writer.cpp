#include <fmt/core.h>

#include "io/formats/metaimage/format.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/stored_voxels.hpp"

namespace tactus::io {
namespace {

/// Whether two dimensions say all about it.
bool is_picture(const VoxelGrid& grid) {
  const auto& [i, j, k] = grid.steps;
  return grid.size[2] == 1 && grid.origin.z == 0 && i.z == 0 && j.z == 0 && k.z == 1;
}

}  // namespace

std::string metaimage_header(const VoxelGrid& grid, const VolumeLabel& label, int integer_bits) {
  // A segmentation has to fit the picture that it is of, but a reconstructed slice stays a volume.
  const bool is_segmentation = label.units == kLabelUnits || label.units == kProbabilityUnits;
  const int axes = is_segmentation && is_picture(grid) ? 2 : 3;
  const auto words = [&](const auto& x, const auto& y, const auto& z) {
    return axes == 2 ? fmt::format("{} {}", x, y) : fmt::format("{} {} {}", x, y, z);
  };
  const auto& [size, origin, steps] = grid;
  const auto direction = [&](const Millimetres& step) {
    const Millimetres unit = step * (1 / length(step));
    return words(unit.x, unit.y, unit.z);
  };
  const char* type = integer_bits == 0    ? "FLOAT"
                     : integer_bits == 8  ? "UCHAR"
                     : integer_bits == 16 ? "USHORT"
                                          : "UINT";
  std::string header = fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n", axes);
  if (label.has_axes) {
    header += fmt::format("TransformMatrix = {}\nOffset = {}\n",
                          words(direction(steps[0]), direction(steps[1]), direction(steps[2])),
                          words(origin.x, origin.y, origin.z));
  }
  if (label.has_spacing)
    header +=
        fmt::format("ElementSpacing = {}\n", words(length(steps[0]), length(steps[1]), length(steps[2])));
  header += fmt::format("DimSize = {}\nElementType = MET_{}\n", words(size[0], size[1], size[2]), type);
  if (!label.description.empty()) header += fmt::format("Comment = {}\n", label.description);
  // The format has no key for units, and its readers pass over keys that they do not know.
  if (!label.units.empty()) header += fmt::format("ValueUnits = {}\n", label.units);
  return header + "ElementDataFile = LOCAL\n";
}

void write_labelled_metaimage(const std::filesystem::path& path, const Volume& volume,
                              const VolumeLabel& label) {
  PendingFile file(path);
  const StoredVoxels voxels(volume.values, label.units);
  file.append(metaimage_header(volume.grid, label, voxels.integer_bits()));
  file.append(voxels.bytes());
  file.commit();
}

void write_metaimage(const std::filesystem::path& path, const Volume& volume) {
  write_labelled_metaimage(path, volume, {});
}

}  // namespace tactus::io
