#include "recon/registration/pose_space.hpp"

#include <algorithm>

#include "kernels/xray/rays.hpp"
#include "recon/registration/projection.hpp"

namespace tactus::registration {
namespace {

constexpr std::array<Vec3<double>, 3> kAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

/// A point on a ray's way through the volume.
struct Probe {
  Millimetres position;
  Vec3<double> direction;  ///< has length 1
  double weight;
};

/// Two for each ray, where Gauss's rule puts them, weighted by the length of its way.
void add_probes(const VoxelGrid& grid, const Transform& pose, const View& view, std::vector<Probe>& probes) {
  constexpr int kRaysPerSide = 12;
  const Window shadow = Projection(view.geometry, view.matrix).shadow_of(grid, pose);
  const int stride = std::max(1, static_cast<int>(std::sqrt(shadow.size.area()) / kRaysPerSide));
  const Transform voxels_to_room = compose(pose, placement(grid));
  const RayBox box = RayBox::of(grid);
  const RayCone cone = RayCone::of(view.geometry, view.matrix, inverse(voxels_to_room));
  for (int y = shadow.top + stride / 2; y < shadow.top + shadow.size.height; y += stride) {
    for (int x = shadow.left + stride / 2; x < shadow.left + shadow.size.width; x += stride) {
      const Ray ray = box.trace(cone, x, y);
      if (!ray.hits() || !view.counts(y * view.matrix.width + x)) continue;
      const Millimetres way = pixel_position(view.geometry, view.matrix, x, y) - view.geometry.source;
      const float planes = ray.end_plane - ray.first_plane;
      for (const float share : {0.211F, 0.789F}) {
        const Vec3<float> at = ray.at(ray.first_plane + share * planes);
        probes.push_back({move_point(voxels_to_room, {at.x, at.y, at.z}), way * (1 / length(way)),
                          1.0 * stride * stride * planes * ray.step_mm});
      }
    }
  }
}

/// The mean square of the probes' motion, as a quadratic form of turn and shift. Of the motion along their
/// rays, only `share_of_depth` counts.
Matrix6 motion_of(std::span<const Probe> probes, const Millimetres& pivot, double total_weight,
                  double share_of_depth) {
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
        metric[i][j] += share * (dot(motions[i], motions[j]) - (1 - share_of_depth) * depths[i] * depths[j]);
    }
  }
  return metric;
}

}  // namespace

std::optional<PoseSpace> PoseSpace::at(const VoxelGrid& grid, const Transform& start,
                                       std::span<const View> views) {
  constexpr double kShareOfDepth = 1e-3;  // so that even parallel rays give no endless step along them
  constexpr double kRidge = 1e-4;         // for probes that all lie on one line
  std::vector<Probe> probes;
  for (const View& view : views) add_probes(grid, start, view, probes);
  if (probes.empty()) return std::nullopt;
  PoseSpace space;
  space.start_ = start;
  double total_weight = 0;
  for (const Probe& probe : probes) total_weight += probe.weight;
  for (const Probe& probe : probes)
    space.pivot_ = space.pivot_ + probe.position * (probe.weight / total_weight);
  space.metric_ = Cholesky::of(motion_of(probes, space.pivot_, total_weight, kShareOfDepth), kRidge).value();
  space.motion_ = motion_of(probes, space.pivot_, total_weight, 1);
  return space;
}

Matrix6 PoseSpace::whole_motion() const {
  Matrix6 axes{};
  for (int i = 0; i < kFreedoms; ++i) {
    axes[i][i] = 1;
    axes[i] = metric_.unwhiten(axes[i]);
  }
  Matrix6 form{};
  for (int i = 0; i < kFreedoms; ++i) {
    for (int j = 0; j < kFreedoms; ++j) {
      for (int k = 0; k < kFreedoms; ++k) form[i][j] += axes[i][k] * dot_of(axes[j], motion_[k]);
    }
  }
  return form;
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

double distance_in_views_mm(const Transform& first, const Transform& second, const Millimetres& centre,
                            double radius_mm, std::span<const View> views) {
  const Transform change = compose(second, inverse(first));
  double most = 0;
  for (const View& view : views) {
    double squares = 0;
    for (const Vec3<double>& axis : kAxes) {
      for (const double offset_mm : {-radius_mm, radius_mm}) {
        const Millimetres point = centre + axis * offset_mm;
        const Millimetres ray = point - view.geometry.source;
        const Millimetres across = cross(move_point(change, point) - point, ray);
        squares += dot(across, across) / dot(ray, ray);
      }
    }
    most = std::max(most, squares / (2 * kAxes.size()));
  }
  return std::sqrt(most);
}

}  // namespace tactus::registration
