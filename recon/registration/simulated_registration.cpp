#include "recon/registration/simulated_registration.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <span>

#include "kernels/xray/rays.hpp"

namespace tactus::registration {
namespace {

constexpr double kCubeMm = 256;
constexpr double kSourceToAxisMm = 750;
constexpr double kSourceToDetectorMm = 1200;
constexpr double kWaterPerMm = 0.02;

struct Ellipsoid {
  double density;  ///< relative to water's, and added to what else is there
  Millimetres centre;
  Millimetres half_axes;

  Vec3<double> in_half_axes(const Millimetres& vector) const {
    return {vector.x / half_axes.x, vector.y / half_axes.y, vector.z / half_axes.z};
  }

  /// Returns the length inside of a line whose direction has length 1.
  double chord_mm(const Millimetres& point, const Vec3<double>& direction) const {
    const Vec3<double> p = in_half_axes(point - centre);
    const Vec3<double> d = in_half_axes(direction);
    return 2 * std::sqrt(std::max(0.0, dot(d, d) - dot(cross(p, d), cross(p, d)))) / dot(d, d);
  }

  /// How much of a voxel it fills, by the distance to its surface.
  double share_of_voxel(const Millimetres& point, double edge_mm) const {
    const Vec3<double> p = in_half_axes(point - centre);
    const double radius = length(p);
    if (radius < 0.1) return 1;
    const double outside_mm = (radius - 1) * radius / length(in_half_axes(p));
    return std::clamp(0.5 - outside_mm / edge_mm, 0.0, 1.0);
  }
};

constexpr std::array<Ellipsoid, 9> kHead{{{1.9, {0, 0, 0}, {70, 88, 80}},         // skull
                                          {-0.85, {0, 2, 2}, {63, 79, 71}},       // brain
                                          {-1.0, {-22, -52, -14}, {13, 14, 17}},  // sinuses
                                          {-1.0, {19, -55, -8}, {11, 12, 13}},    //
                                          {0.9, {38, 10, -28}, {16, 9, 10}},      // petrous bones
                                          {0.9, {-36, 16, -30}, {14, 10, 8}},     //
                                          {0.8, {2, 24, -46}, {12, 13, 16}},      // vertebra
                                          {0.6, {-20, 36, 34}, {9, 12, 10}},      // calcifications
                                          {1.2, {28, -18, 42}, {6, 6, 8}}}};

Volume voxelize(int side) {
  const double edge_mm = kCubeMm / side;
  const double first_mm = (edge_mm - kCubeMm) / 2;
  Volume ct{{{side, side, side},
             {first_mm, first_mm, first_mm},
             {{{edge_mm, 0, 0}, {0, edge_mm, 0}, {0, 0, edge_mm}}}},
            {}};
  ct.values.assign(ct.grid.voxels(), -1000);
#pragma omp parallel for schedule(dynamic, side)
  for (int row = 0; row < side * side; ++row) {
    const int j = row % side;
    const int k = row / side;
    const Millimetres start = move_point(placement(ct.grid), {0, 1.0 * j, 1.0 * k});
    for (const Ellipsoid& part : kHead) {
      const Ellipsoid with_margin{0, part.centre, part.half_axes + Millimetres{edge_mm, edge_mm, edge_mm}};
      const double reach_mm = with_margin.chord_mm(start, {1, 0, 0}) / 2;
      for (int i = 0; reach_mm > 0 && i < side; ++i) {
        const Millimetres point = start + ct.grid.steps[0] * i;
        if (std::abs(point.x - part.centre.x) < reach_mm)
          ct.values[row * side + i] += 1000 * part.density * part.share_of_voxel(point, edge_mm);
      }
    }
  }
  return ct;
}

ViewGeometry geometry_at(double angle_degrees, Extent matrix) {
  const double angle = angle_degrees * std::numbers::pi / 180;
  const Vec3<double> to_source{std::cos(angle), std::sin(angle), 0};
  const double pixel_mm = kCubeMm / matrix.width * kSourceToDetectorMm / (kSourceToAxisMm + kCubeMm / 2);
  return {to_source * kSourceToAxisMm,
          to_source * (kSourceToAxisMm - kSourceToDetectorMm),
          cross({0, 0, 1}, to_source) * pixel_mm,
          {0, 0, -pixel_mm}};
}

/// Returns for each instrument the transform from the room to its own axes.
std::vector<Transform> place_instruments(int count, std::mt19937& random) {
  std::uniform_real_distribution<double> any(-1, 1);
  std::vector<Transform> places(count);
  for (Transform& place : places) {
    const Vec3<double> turn{any(random), any(random), any(random)};
    place = inverse(rigid_motion(turn * 2, Millimetres{any(random), any(random), any(random)} * 50));
  }
  return places;
}

std::vector<double> integrate(const ViewGeometry& geometry, const SimulationOptions& options,
                              std::span<const Transform> instruments) {
  constexpr Ellipsoid kRod{20, {0, 0, 0}, {2.5, 2.5, 150}};
  std::vector<double> integrals(options.matrix.area());
  const auto add = [&](std::span<const Ellipsoid> parts, const Transform& from_room) {
    const Millimetres source = move_point(from_room, geometry.source);
    for (int y = 0; y < options.matrix.height; ++y) {
      for (int x = 0; x < options.matrix.width; ++x) {
        const Millimetres way =
            move_point(from_room, pixel_position(geometry, options.matrix, x, y)) - source;
        for (const Ellipsoid& part : parts)
          integrals[y * options.matrix.width + x] +=
              kWaterPerMm * part.density * part.chord_mm(source, way * (1 / length(way)));
      }
    }
  };
  add(kHead, inverse(options.truth));
  for (const Transform& place : instruments) add({&kRod, 1}, place);
  return integrals;
}

View detect(const ViewGeometry& geometry, const std::vector<double>& integrals,
            const SimulationOptions& options, std::mt19937& random) {
  double scatter = 0;
  for (const double integral : integrals) scatter += options.scatter * std::exp(-integral) / integrals.size();
  std::normal_distribution<double> noise;
  View view{geometry, options.matrix, {}, {}};
  for (const double integral : integrals) {
    const double share = std::exp(-integral) + scatter;
    const double error = options.photons > 0 ? noise(random) / std::sqrt(options.photons * share) : 0;
    view.line_integrals.push_back(static_cast<float>(error - std::log(share)));
  }
  return view;
}

}  // namespace

SimulatedRegistration::SimulatedRegistration(const SimulationOptions& options)
    : ct(voxelize(options.voxels_per_side)) {
  expose(options);
}

void SimulatedRegistration::expose(const SimulationOptions& options) {
  std::mt19937 random(options.seed);
  const std::vector<Transform> instruments = place_instruments(options.instruments, random);
  truth = options.truth;
  views.clear();
  for (const double angle : options.angles_degrees) {
    const ViewGeometry geometry = geometry_at(angle, options.matrix);
    views.push_back(detect(geometry, integrate(geometry, options, instruments), options, random));
  }
}

double SimulatedRegistration::error_mm(const Transform& pose) const {
  double sum_mm = 0;
  for (const double x : {-50, 50}) {
    for (const double y : {-50, 50}) {
      for (const double z : {-50, 50})
        sum_mm += length(move_point(pose, {x, y, z}) - move_point(truth, {x, y, z}));
    }
  }
  return sum_mm / 8;
}

}  // namespace tactus::registration
