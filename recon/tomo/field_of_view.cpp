#include "recon/tomo/field_of_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "kernels/error.hpp"

namespace tactus::tomo {

Fan::Fan(const RowViews& views, const Orbit& orbit) {
  double least_rad = -INFINITY;
  double most_rad = INFINITY;
  for (const ViewGeometry& view : views.views) {
    const Millimetres half_row = view.u * (views.layout.size.width / 2.0);
    const double one_rad = orbit.fan_rad(view, view.detector - half_row);
    const double other_rad = orbit.fan_rad(view, view.detector + half_row);
    least_rad = std::max(least_rad, std::min(one_rad, other_rad));
    most_rad = std::min(most_rad, std::max(one_rad, other_rad));
  }
  short_rad = std::min(-least_rad, most_rad);
  long_rad = most_rad > -least_rad ? most_rad : least_rad;
}

Cylinder Cylinder::seen_from(const RowViews& views, const Orbit& orbit) {
  const Fan fan(views, orbit);
  const bool uses_long_side = fan.is_offset() && (orbit.is_closed || orbit.is_helical());
  double radius_mm = 0;
  double low_mm = 0;
  double high_mm = 0;
  for (const ViewGeometry& view : views.views) {
    const Millimetres half_column = view.v * (views.layout.size.height / 2.0);
    const double one_mm = orbit.height_mm(orbit.nearest_on_ray(view, view.detector - half_column));
    const double other_mm = orbit.height_mm(orbit.nearest_on_ray(view, view.detector + half_column));
    radius_mm += length(orbit.off_axis(view.source)) / views.count();
    low_mm += std::min(one_mm, other_mm) / views.count();
    high_mm += std::max(one_mm, other_mm) / views.count();
  }
  // A helix's first and last turn see beyond their centres by what the pitch leaves of the detector.
  const double pitch_mm = std::abs(orbit.pitch_mm);
  const double climb_mm = pitch_mm * orbit.arc_rad / (2 * std::numbers::pi);
  // A circle that climbs has all of its views only for the slices in the middle.
  const double seen_mm = std::max(high_mm - low_mm - orbit.ignored_climb_mm, 0.1 * (high_mm - low_mm));
  const double length_mm = climb_mm - pitch_mm + std::max(seen_mm - pitch_mm, 0.0);
  return {orbit.centre + orbit.axis * ((low_mm + high_mm) / 2), orbit.axis,
          radius_mm * std::sin(uses_long_side ? std::abs(fan.long_rad) : fan.short_rad), length_mm / 2};
}

Cylinder Cylinder::around(const Millimetres& point, const RowViews& views) {
  const int middle = views.count() / 2;
  const auto [width_mm, height_mm] = views.pixel_mm_at(middle, point);
  return {point, unit(views.views[middle].v), width_mm * views.layout.size.width / 2,
          height_mm * views.layout.size.height / 2};
}

Vec3<double> Cylinder::across() const {
  return unit(cross(axis, std::abs(axis.x) < 0.5 ? Vec3<double>{1, 0, 0} : Vec3<double>{0, 1, 0}));
}

FieldOfView Cylinder::on(const VoxelGrid& grid) const {
  const Vec3<double> x = across();
  const Transform to_cylinder =
      inverse(from_columns(x * radius_mm, cross(axis, x) * radius_mm, axis * half_length_mm, centre));
  const Transform from_voxels = compose(to_cylinder, placement(grid));
  return {affine_row(from_voxels, 0), affine_row(from_voxels, 1), affine_row(from_voxels, 2)};
}

VoxelGrid choose_grid(const Cylinder& field, const RowViews& views, const Options& options) {
  constexpr double kMostVoxels = 1 << 30;
  constexpr double kLongestSide = 8192;
  const auto side_mm = [&](double axis, double off_centre_mm) {
    return 2 * (std::abs(axis) * field.half_length_mm +
                std::sqrt(std::max(0.0, 1 - axis * axis)) * field.radius_mm + std::abs(off_centre_mm));
  };
  const Millimetres off_centre = field.centre - options.centre;
  const Millimetres box{side_mm(field.axis.x, off_centre.x), side_mm(field.axis.y, off_centre.y),
                        side_mm(field.axis.z, off_centre.z)};
  const auto& given = options.size;
  const double fitting_mm = given ? std::max(box.x / (*given)[0], box.y / (*given)[1])
                                  : views.pixel_mm_at(views.count() / 2, field.centre)[0];
  const Millimetres voxel = options.voxel_mm.value_or(Millimetres{fitting_mm, fitting_mm, fitting_mm});
  const auto count = [&](int axis, double length_mm, double voxel_mm) {
    return given ? (*given)[axis] : std::max(1.0, std::round(length_mm / voxel_mm));
  };
  const Vec3<double> size{count(0, box.x, voxel.x), count(1, box.y, voxel.y), count(2, box.z, voxel.z)};
  if (!(size.x * size.y * size.z <= kMostVoxels && std::max({size.x, size.y, size.z}) <= kLongestSide)) {
    throw UsageError(
        fmt::format("a volume of {} x {} x {} is above the limit of {} voxels, or {} a side; give a smaller "
                    "size or a larger voxel",
                    size.x, size.y, size.z, kMostVoxels, kLongestSide));
  }
  return {{static_cast<int>(size.x), static_cast<int>(size.y), static_cast<int>(size.z)},
          options.centre -
              Millimetres{(size.x - 1) * voxel.x, (size.y - 1) * voxel.y, (size.z - 1) * voxel.z} * 0.5,
          {{{voxel.x, 0, 0}, {0, voxel.y, 0}, {0, 0, voxel.z}}}};
}

Affine affine_row(const Transform& transform, int row) {
  const auto& [x, y, z, offset] = transform[row];
  return {to_floats(Vec3<double>{x, y, z}), static_cast<float>(offset)};
}

}  // namespace tactus::tomo
