// A MetaImage as a volume.
#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/metaimage/format.hpp"
#include "io/formats/metaimage/meta_slices.hpp"

namespace tactus::io {
namespace {

/// Takes the first three of `count` numbers. An image has only two.
Millimetres vector_from(const double* numbers, std::size_t count) {
  return {numbers[0], count > 1 ? numbers[1] : 0, count > 2 ? numbers[2] : 0};
}

/// Fills in all but the values.
StoredVolume describe_metaimage(const MetaHeader& header, Notes& notes) {
  const std::vector<double> sides = header.sides();
  const std::size_t axes = sides.size();
  const std::size_t placed_axes = std::min<std::size_t>(axes, 3);
  StoredVolume stored;
  VoxelGrid& grid = stored.volume.grid;
  grid = {checked_size(header.path(), sides), {}, {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  const std::string_view origin = header.any_of({"Origin", "Offset", "Position"});
  if (header.has(origin)) grid.origin = vector_from(header.numbers(origin, axes).data(), axes);
  const std::string_view matrix = header.any_of({"TransformMatrix", "Rotation", "Orientation"});
  stored.is_placed = header.has(origin) || header.has(matrix);
  const std::string_view letters =
      header.has("AnatomicalOrientation") ? header.text("AnatomicalOrientation") : "";
  if (header.has(matrix)) {
    // Each run of numbers is the direction of one axis: the transpose of ITK's direction matrix.
    const std::vector<double> directions = header.numbers(matrix, axes * axes);
    for (std::size_t axis = 0; axis < placed_axes; ++axis)
      grid.steps[axis] = vector_from(&directions[axis * axes], axes);
  } else if (!std::string_view("RAI").starts_with(letters) && !letters.starts_with('?')) {
    // ITK ignores the letters, and other programs disagree on which end of an axis they name.
    stored.axes_doubt = fmt::format("has the AnatomicalOrientation {:?}, but no TransformMatrix to match",
                                    letters.substr(0, 8));
  }
  const std::vector<double> spacing = header.spacing();
  if (spacing.empty()) stored.spacing_doubt = "has no ElementSpacing";
  stored.has_pixel_spacing = !spacing.empty();
  const double unit_mm = header.unit_mm();
  grid.origin = grid.origin * unit_mm;
  for (std::size_t axis = 0; axis < placed_axes; ++axis)
    grid.steps[axis] = grid.steps[axis] * (spacing.empty() ? 1 : spacing[axis] * unit_mm);
  if (unit_mm != 1) {
    notes.say(fmt::format("by its DistanceUnits, the volume's lengths are in {}; they are converted to mm",
                          header.text("DistanceUnits")));
  }
  check_placement(header.path(), grid);
  if (header.has("ValueUnits")) stored.units = header.text("ValueUnits");
  return stored;
}

}  // namespace

StoredVolume read_metaimage(const std::filesystem::path& path, const VolumeRequest& /*request*/,
                            Notes& notes) {
  const MetaHeader header{InputFile(path)};
  StoredVolume stored = describe_metaimage(header, notes);
  auto& [grid, values] = stored.volume;
  MetaSlices slices(header, {grid.size[0], grid.size[1]}, grid.size[2], notes);
  values.reserve(grid.voxels());
  for (int k = 0; k < grid.size[2]; ++k) append_slice(slices.next(), slices.rescale(), values);
  return stored;
}

}  // namespace tactus::io
