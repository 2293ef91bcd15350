// The user's word on a volume's spacing and axes.
#include <algorithm>

#include "io/fail.hpp"
#include "io/text/text.hpp"
#include "io/volume/stored_volume.hpp"
#include "io/volume/value_units.hpp"

namespace tactus::io {
namespace {

std::optional<std::array<Millimetres, 3>> directions_of(std::string_view axes) {
  constexpr std::string_view kLetters = "lrpasi";
  constexpr std::array<Millimetres, 6> kDirections{
      {{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}}};
  if (axes.size() != 3) return std::nullopt;
  std::array<Millimetres, 3> directions{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::size_t index = kLetters.find(lower_case(axes)[axis]);
    if (index == std::string_view::npos) return std::nullopt;
    directions[axis] = kDirections[index];
  }
  if (dot(cross(directions[0], directions[1]), directions[2]) == 0) return std::nullopt;
  return directions;
}

}  // namespace

void VolumeOptions::check() const {
  if (!units.empty() && !is_known_unit(units))
    fail<UsageError>("--volume-units cannot be '{}'; give hu, hu+1000, hu+1024, 1/mm or 1/cm", units);
  if (!axes.empty() && !names_form() && !directions_of(axes)) {
    fail<UsageError>(
        "--volume-axes cannot be '{}'; give one each of L or R, P or A, and S or I, such as LPS, or for "
        "NIfTI "
        "sform or qform",
        axes);
  }
}

void apply_stated_grid(const std::filesystem::path& path, const VolumeOptions& options,
                       StoredVolume& stored) {
  VoxelGrid& grid = stored.volume.grid;
  if (options.spacing_mm) {
    if (!stored.has_length_unit)
      grid.origin = grid.origin * (options.spacing_mm->front() / length(grid.steps[0]));
    for (int axis = 0; axis < 3; ++axis)
      grid.steps[axis] = grid.steps[axis] * ((*options.spacing_mm)[axis] / length(grid.steps[axis]));
    stored.spacing_doubt.clear();
  }
  if (const auto directions = directions_of(options.axes)) {
    for (int axis = 0; axis < 3; ++axis) grid.steps[axis] = (*directions)[axis] * length(grid.steps[axis]);
    stored.axes_doubt.clear();
  }
  check_placement(path, grid);
}

void require_spacing(const std::filesystem::path& path, const StoredVolume& stored) {
  if (!stored.spacing_doubt.empty())
    fail_in(path, "{}; give the voxels' spacing as --volume-spacing X,Y,Z, in mm", stored.spacing_doubt);
}

void require_axes(const std::filesystem::path& path, const StoredVolume& stored) {
  if (stored.axes_doubt.empty()) return;
  fail_in(path,
          "{}; give --volume-axes, such as LPS if its columns count towards the patient's left, its rows "
          "towards the back, and its slices towards the head",
          stored.axes_doubt);
}

}  // namespace tactus::io
