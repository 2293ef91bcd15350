#include "protocols/stages/overlay/overlay_scene.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/carm/carm_view.hpp"
#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/math/transform.hpp"

namespace tactus::protocols {
namespace {

/// What lies far outside the CT was given in other coordinates.
bool is_near(const Transform& mm_to_voxels, const VoxelGrid& grid, const Millimetres& point) {
  const Vec3<double> at = move_point(mm_to_voxels, point);
  const auto fits = [&](double index, int axis) { return index >= -2 && index <= grid.size[axis] + 1; };
  return fits(at.x, 0) && fits(at.y, 1) && fits(at.z, 2);
}

overlay::Layer vessel_layer(const std::vector<double>& range_hu, const Volume& ct_hu) {
  if (range_hu.size() > 2 || (range_hu.size() == 2 && range_hu[0] >= range_hu[1]))
    throw UsageError("vessels takes a threshold in HU, or that and a higher one for bone, such as 200,700");
  overlay::Layer layer =
      overlay::threshold_surface(ct_hu, range_hu[0], range_hu.size() == 2 ? range_hu[1] : INFINITY);
  if (layer.splats.empty())
    io::fail<UsageError>("the volume has nothing to draw at vessels={}; give other HU",
                         fmt::join(range_hu, ","));
  return layer;
}

overlay::Layer label_layer(const std::filesystem::path& path, const VoxelGrid& ct_grid,
                           std::vector<std::string>& notes) {
  io::ImageFile labels = io::read_seeds(path, notes);
  if (!labels.is_placed || !labels.has_spacing || !labels.has_axes)
    io::fail_in(path,
                "does not say where it lies; save the labels with the volume's origin, spacing and axes");
  overlay::Layer layer = io::on_behalf_of(path, [&] { return overlay::label_surfaces(labels.volume); });
  if (layer.splats.empty()) io::fail_in(path, "has no label above 0");
  const auto is_inside = [&, to_voxels = inverse(placement(ct_grid))](const Splat& splat) {
    return is_near(to_voxels, ct_grid, {splat.position_mm.x, splat.position_mm.y, splat.position_mm.z});
  };
  if (2 * std::ranges::count_if(layer.splats, is_inside) < std::ssize(layer.splats))
    io::fail_in(path, "has its labels outside the volume; give labels in the volume's patient coordinates");
  return layer;
}

std::vector<Millimetres> points_of(const std::vector<double>& numbers, const VoxelGrid& ct_grid) {
  constexpr std::size_t kMostPoints = 1000;
  if (numbers.size() % 3 != 0 || numbers.size() > 3 * kMostPoints)
    io::fail<UsageError>("points takes x,y,z for each of up to {} points", kMostPoints);
  std::vector<Millimetres> points;
  for (std::size_t first = 0; first < numbers.size(); first += 3) {
    const Millimetres& point =
        points.emplace_back(Millimetres{numbers[first], numbers[first + 1], numbers[first + 2]});
    if (!is_near(inverse(placement(ct_grid)), ct_grid, point)) {
      io::fail<UsageError>(
          "the point {},{},{} lies outside the volume; give mm towards the patient's left, back and head",
          point.x, point.y, point.z);
    }
  }
  return points;
}

Volume read_ct(const std::filesystem::path& path, std::vector<std::string>& notes) {
  try {
    return io::read_volume(path, notes);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("--volume-") == std::string_view::npos) throw;
    io::fail("{}. An overlay has no such option, and needs a file that states it", error.what());
  }
}

}  // namespace

OverlayScene::OverlayScene(const Settings& settings, const io::ScanDescription& scan, Volume& ct_hu)
    : orientation(io::orientation_named(settings.text("detector_orientation"))),
      stale_ms(*settings.number("stale_ms")) {
  if (const auto file = settings.file("view_geometry")) {
    fixed_views = io::read_geometry(*file, {scan.matrix_x, scan.matrix_y});
    if (fixed_views.size() > 2)
      io::fail_in(*file, "has {} views; give one for each plane", fixed_views.size());
  }
  if (!settings.file("volume")) return;
  std::vector<std::string> lines;
  ct_hu = read_ct(*settings.file("volume"), lines);
  if (fixed_views.empty()) start = rigid_motion({}, centre_of(ct_hu.grid) * -1);
  if (const auto file = settings.file("start_pose")) start = io::read_pose(*file);

  if (const auto file = settings.file("labels")) layers.push_back(label_layer(*file, ct_hu.grid, lines));
  if (const std::vector<double> numbers = settings.numbers("points"); !numbers.empty())
    std::ranges::move(overlay::point_marks(points_of(numbers, ct_hu.grid)), std::back_inserter(layers));
  constexpr double kUsualThresholdHu = 300;
  std::vector<double> range_hu = settings.numbers("vessels");
  if (range_hu.empty() && layers.empty()) range_hu = {kUsualThresholdHu};
  if (!range_hu.empty()) layers.push_back(vessel_layer(range_hu, ct_hu));
  notes = fmt::to_string(fmt::join(lines, "\n"));
}

std::string OverlayScene::objection_to(const io::CarmPosition& position) const {
  if (!fixed_views.empty())
    return position.is_second_plane && fixed_views.size() < 2 ? "view_geometry has no view for plane B" : "";
  if (const std::string missing = io::missing_attributes(position); !missing.empty())
    return fmt::format("the frames lack {}; state that for each frame, or set view_geometry", missing);
  if (position.orientation < 0 && orientation < 0) {
    return "the frames do not tell left from right, by DetectorOrientation or DICOM's Patient Orientation; "
           "set "
           "detector_orientation=L,F if they are seen from the detector with the head up";
  }
  return {};
}

ViewGeometry OverlayScene::view_of(const io::CarmPosition& position) const {
  if (!fixed_views.empty()) return fixed_views.at(position.is_second_plane ? 1 : 0);
  io::CarmPosition oriented = position;
  if (orientation >= 0) oriented.orientation = static_cast<std::int8_t>(orientation);
  return io::view_of(oriented);
}

}  // namespace tactus::protocols
