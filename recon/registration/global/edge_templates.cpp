#include "recon/registration/global/edge_templates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/cpu/host_rows.hpp"
#include "recon/registration/features.hpp"

namespace tactus::registration {
namespace {

constexpr int kTemplateSide = 2 * EdgeTemplates::kRadius + 3;

struct Mass {
  Millimetres position;
  double weight;
};

/// A part of the volume, with its middle and its extent.
struct Cluster {
  std::span<Mass> masses;
  Millimetres middle{};
  int widest_axis = 0;
  double width_mm = 0;  ///< of an even slab that spreads as widely along that axis

  explicit Cluster(std::span<Mass> its_masses) : masses(its_masses) {
    double total = 0;
    for (const Mass& mass : masses) total += mass.weight;
    for (const Mass& mass : masses) middle = middle + mass.position * (mass.weight / total);
    for (int axis = 0; axis < 3; ++axis) {
      double variance = 0;
      for (const Mass& mass : masses) variance += mass.weight / total * std::pow(offset_mm(mass, axis), 2);
      if (std::sqrt(12 * variance) <= width_mm) continue;
      width_mm = std::sqrt(12 * variance);
      widest_axis = axis;
    }
  }

  double offset_mm(const Mass& mass, int axis) const {
    const Millimetres offset = mass.position - middle;
    return std::array{offset.x, offset.y, offset.z}[axis];
  }
};

/// Bone weighs more than its density says, since it makes the edges.
std::vector<Mass> masses_of(const DensityVolume& volume) {
  constexpr double kMostVoxels = 40'000;
  const auto [width, height, depth] = volume.grid.size;
  const int stride = std::ceil(std::cbrt(volume.grid.voxels() / kMostVoxels));
  std::vector<Mass> masses;
  for (int k = 1; k < depth; k += stride) {
    for (int j = 1; j < height; j += stride) {
      for (int i = 1; i < width; i += stride) {
        const double density = volume.row(j, k)[i];
        if (density > 0)
          masses.push_back(
              {move_point(placement(volume.grid), {1.0 * i, 1.0 * j, 1.0 * k}), density * density});
      }
    }
  }
  return masses;
}

/// A spiral of golden angles covers the sphere evenly.
Vec3<double> direction_of(int index) {
  const double z = 1 - (2 * index + 1.0) / EdgeTemplates::kCount;
  const double angle = 2 * std::numbers::pi * std::numbers::phi * index;
  return {std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle), z};
}

/// Picks pixels at even steps of their edges' cumulated energy, so the points need no weights. Returns the
/// norm.
double sample_edges(const float* drr, float knee, EdgePoint* points) {
  constexpr int kRadius = EdgeTemplates::kRadius;
  const auto for_each_edge = [&](const auto& visit) {
    for (int y = -kRadius; y <= kRadius; ++y) {
      for (int x = -kRadius; x <= kRadius; ++x) {
        if (x * x + y * y > kRadius * kRadius) continue;
        const float* pixel = drr + (y + kRadius + 1) * kTemplateSide + x + kRadius + 1;
        visit(x, y, Features::at(pixel, kTemplateSide, Measure::kEdgeCorrelation).saturated(knee));
      }
    }
  };
  double total = 0;
  for_each_edge([&](int /*x*/, int /*y*/, const Features& edge) { total += edge.energy(); });
  double passed = 0;
  int count = 0;
  for_each_edge([&](int x, int y, const Features& edge) {
    passed += edge.energy();
    while (count < kTemplatePoints && passed * kTemplatePoints > (count + 0.5) * total) {
      const float turns = std::atan2(edge.value[1], edge.value[0]) / (2 * std::numbers::pi_v<float>);
      points[count++] = {1.0F * x, 1.0F * y, kEdgeDirections * (turns - std::floor(turns))};
    }
  });
  return std::sqrt(total);
}

}  // namespace

std::vector<Millimetres> choose_anchors(const DensityVolume& volume, double field_mm, int most) {
  constexpr double kWidestInFields = 1.25;
  std::vector<Mass> masses = masses_of(volume);
  if (masses.empty()) return {centre_of(volume.grid)};
  std::vector clusters{Cluster(masses)};
  while (std::ssize(clusters) < most) {
    Cluster& widest = *std::ranges::max_element(clusters, {}, &Cluster::width_mm);
    if (widest.width_mm <= kWidestInFields * field_mm) break;
    const std::span<Mass> all = widest.masses;
    const auto upper = std::partition(all.begin(), all.end(), [&](const Mass& mass) {
      return widest.offset_mm(mass, widest.widest_axis) < 0;
    });
    widest = Cluster({all.begin(), upper});
    clusters.emplace_back(std::span(upper, all.end()));
  }
  std::vector<Millimetres> anchors(clusters.size());
  std::ranges::transform(clusters, anchors.begin(), &Cluster::middle);
  return anchors;
}

EdgeTemplates::EdgeTemplates(Matcher& matcher, const Search& search, const Millimetres& anchor,
                             double distance_mm)
    : points(kCount * kTemplatePoints), norms(kCount) {
  const double pixel_mm = search.level.pixel_mm;
  for (int index = 0; index < kCount; ++index)
    frames.push_back(inverse(frame_along(direction_of(index), {0, 0, 1}, anchor)));
  const View camera{{{0, 0, -distance_mm}, {}, {pixel_mm, 0, 0}, {0, pixel_mm, 0}},
                    {kTemplateSide, kTemplateSide},
                    std::vector<float>(kTemplateSide * kTemplateSide),
                    {}};
  matcher.load(*search.level.volume, {&camera, 1}, Measure::kEdgeCorrelation);
  const DrrStack drrs = matcher.drrs(frames);
  const float knee = drr_knee(pixel_mm) / (search.uses_details ? 2 : 1);  // details are fainter
  cpu::for_each_row(matcher.stream(), kCount, 32 * kTemplateSide * kTemplateSide, [&](int index) {
    View drr = camera;
    std::copy_n(drrs.of_view(index).data, drr.matrix.area(), drr.line_integrals.begin());
    norms[index] = sample_edges((search.uses_details ? details_of(drr) : drr).line_integrals.data(), knee,
                                &points[index * kTemplatePoints]);
  });
}

int EdgeTemplates::nearest_to(const Vec3<double>& direction) const {
  const auto along_ray = [&](const Transform& frame) {
    return dot(direction, {frame[2][0], frame[2][1], frame[2][2]});
  };
  return std::ranges::max_element(frames, {}, along_ray) - frames.begin();
}

}  // namespace tactus::registration
