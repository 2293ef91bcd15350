#include "recon/registration/pose_space.hpp"

#include <fmt/core.h>

#include "kernels/error.hpp"
#include "kernels/xray/rays.hpp"

namespace tactus::registration {
namespace {

/// A point on a ray's way through the volume.
struct Probe {
  Millimetres position;
  Vec3<double> direction;  ///< has length 1
  double weight;
};

/// Two for each ray, where Gauss's rule puts them, weighted by the length of its way.
void add_probes(const VoxelGrid& grid, const Transform& pose, const View& view, int stride,
                std::vector<Probe>& probes) {
  const Transform voxels_to_room = compose(pose, placement(grid));
  const RayBox box = RayBox::of(grid);
  const RayCone cone = RayCone::of(view.geometry, view.matrix, inverse(voxels_to_room));
  for (int y = stride / 2; y < view.matrix.height; y += stride) {
    for (int x = stride / 2; x < view.matrix.width; x += stride) {
      const Ray ray = box.trace(cone, x, y);
      if (!ray.hits() || !view.counts(y * view.matrix.width + x)) continue;
      const Millimetres way = pixel_position(view.geometry, view.matrix, x, y) - view.geometry.source;
      const float planes = ray.end_plane - ray.first_plane;
      for (const float share : {0.211F, 0.789F}) {
        const Vec3<float> at = ray.at(ray.first_plane + share * planes);
        probes.push_back(
            {move_point(voxels_to_room, {at.x, at.y, at.z}), way * (1 / length(way)), planes * ray.step_mm});
      }
    }
  }
}

/// The mean square of the probes' motion across their rays, as a quadratic form of turn and shift.
Matrix6 visible_motion(std::span<const Probe> probes, const Millimetres& pivot, double total_weight) {
  constexpr double kShareOfDepth = 1e-3;  // so that even parallel rays give no endless step along them
  constexpr std::array<Vec3<double>, 3> kAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Matrix6 metric{};
  for (const Probe& probe : probes) {
    std::array<Millimetres, kFreedoms> motions{};
    Vector6 depths{};
    for (int i = 0; i < kFreedoms; ++i) {
      motions[i] = i < 3 ? cross(kAxes[i], probe.position - pivot) : kAxes[i - 3];
      depths[i] = dot(motions[i], probe.direction);
    }
    const double share = probe.weight / total_weight;
    for (int i = 0; i < kFreedoms; ++i) {
      for (int j = 0; j < kFreedoms; ++j)
        metric[i][j] += share * (dot(motions[i], motions[j]) - (1 - kShareOfDepth) * depths[i] * depths[j]);
    }
  }
  return metric;
}

}  // namespace

PoseSpace::PoseSpace(const VoxelGrid& grid, const Transform& start, std::span<const View> views, int stride)
    : start_(start) {
  std::vector<Probe> probes;
  for (const View& view : views) add_probes(grid, start, view, stride, probes);
  if (probes.empty()) {
    const Millimetres centre = move_point(start, centre_of(grid));
    throw Error(
        fmt::format("no ray meets the volume, whose centre starts at ({:.0f}, {:.0f}, {:.0f}) mm; check the "
                    "geometry and the start pose",
                    centre.x, centre.y, centre.z));
  }
  double total_weight = 0;
  for (const Probe& probe : probes) total_weight += probe.weight;
  for (const Probe& probe : probes) pivot_ = pivot_ + probe.position * (probe.weight / total_weight);
  constexpr double kRidge = 1e-4;  // for probes that all lie on one line
  metric_ = Cholesky::of(visible_motion(probes, pivot_, total_weight), kRidge).value();
}

Transform PoseSpace::moved(const Transform& pose, const Vector6& step, double unit_mm) const {
  const Vector6 motion = metric_.unwhiten(step);
  return compose(rigid_motion(Vec3<double>{motion[0], motion[1], motion[2]} * unit_mm,
                              Millimetres{motion[3], motion[4], motion[5]} * unit_mm, pivot_),
                 pose);
}

std::vector<Transform> PoseSpace::scatter(int count, double range_mm, double range_rad) const {
  // Multiples of the powers of this root of x⁷ = x + 1, modulo 1, leave no large hole in six dimensions.
  constexpr double kRoot = 1.1127756842787055;
  std::vector<Transform> poses;
  for (int index = 0; index < count; ++index) {
    const auto coordinate = [&](int axis) {
      return 2 * std::remainder(index / std::pow(kRoot, axis + 1), 1.0);
    };
    const Vec3<double> turn{coordinate(0), coordinate(1), coordinate(2)};
    const Millimetres shift{coordinate(3), coordinate(4), coordinate(5)};
    poses.push_back(compose(rigid_motion(turn * range_rad, shift * range_mm, pivot_), start_));
  }
  return poses;
}

}  // namespace tactus::registration
