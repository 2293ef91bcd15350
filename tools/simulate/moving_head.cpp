#include "tools/simulate/moving_head.hpp"

#include <algorithm>
#include <numbers>
#include <random>

#include "io/carm/carm_view.hpp"
#include "kernels/xray/rays.hpp"
#include "recon/tomo/ellipsoid_phantom.hpp"

namespace tactus::tools {
namespace {

constexpr double kHeadWaterPerMm = 0.02;
constexpr float kHeadPanelMm = 320;
constexpr float kHeadFullScale = 65535;

std::vector<tomo::Ellipsoid> head_parts() {
  std::vector<tomo::Ellipsoid> parts{{1.9, {0, 0, 0}, {70, 88, 80}},         // skull
                                     {-0.86, {0, 2, 2}, {63, 79, 71}},       // brain
                                     {-1.0, {-23, -50, -16}, {13, 14, 16}},  // sinuses
                                     {-1.0, {20, -53, -11}, {11, 12, 13}},   //
                                     {-1.0, {3, -62, 14}, {9, 6, 7}},        //
                                     {0.9, {38, 12, -28}, {16, 9, 9}},       // petrous bones
                                     {0.9, {-36, 17, -31}, {14, 10, 8}},     //
                                     {0.8, {2, 28, -46}, {12, 13, 14}},      // vertebra
                                     {0.9, {-14, 44, 30}, {6, 8, 7}},        // calcifications
                                     {1.2, {16, -22, 52}, {5, 5, 6}}};
  for (tomo::Ellipsoid& part : parts) part.per_mm *= kHeadWaterPerMm;
  return parts;
}

struct Ball {
  Millimetres centre;
  double radius_mm;
};

/// Returns a ball every 0.2 mm or less along a cubic Bézier curve.
std::vector<Ball> tube(const std::array<Millimetres, 4>& knots, double first_radius_mm,
                       double last_radius_mm) {
  constexpr int kBalls = 600;
  std::vector<Ball> balls;
  for (int index = 0; index <= kBalls; ++index) {
    const double t = 1.0 * index / kBalls;
    const double s = 1 - t;
    balls.push_back({knots[0] * (s * s * s) + knots[1] * (3 * s * s * t) + knots[2] * (3 * s * t * t) +
                         knots[3] * (t * t * t),
                     s * first_radius_mm + t * last_radius_mm});
  }
  return balls;
}

/// The wire lies in the first two.
std::vector<std::vector<Ball>> head_vessels() {
  const Millimetres left_fork{15, -10, 2};
  const Millimetres right_fork{-15, -10, 0};
  return {tube({{{16, -6, -58}, {26, -16, -36}, {4, -14, -18}, left_fork}}, 3.6, 3.2),
          tube({{left_fork, {24, -6, 16}, {58, -14, -4}, {42, 16, 38}}}, 3.2, 2.2),
          tube({{left_fork, {12, -20, 14}, {0, -48, 30}, {3, 6, 58}}}, 2.6, 1.9),
          tube({{{-16, -6, -58}, {-26, -14, -38}, {-5, -14, -20}, right_fork}}, 3.6, 3.2),
          tube({{right_fork, {-26, -6, 14}, {-58, -16, -2}, {-42, 12, 40}}}, 3.2, 2.2),
          tube({{right_fork, {-22, 6, 6}, {-30, 36, -6}, {-24, 58, 6}}}, 2.4, 1.9),
          tube({{{27, -8, 10}, {28, -9, 12}, {29, -9, 15}, {29, -10, 17}}}, 2.5, 6)};  // an aneurysm
}

/// Calls `visit` with each whole number within `reach` of `centre`, from 0 to before `count`.
void for_each_near(double centre, double reach, int count, const auto& visit) {
  const int end = std::min(static_cast<int>(std::floor(centre + reach)) + 1, count);
  for (int index = std::max(static_cast<int>(std::ceil(centre - reach)), 0); index < end; ++index)
    visit(index);
}

void darken_by_wire(const ViewGeometry& view, int side, double share_inserted,
                    std::vector<float>& transmission) {
  constexpr double kRadiusMm = 0.45;
  constexpr double kOpacity = 0.7;
  std::vector<Ball> path = head_vessels()[0];
  std::ranges::copy(head_vessels()[1], std::back_inserter(path));
  path.resize(static_cast<std::size_t>(share_inserted * static_cast<double>(path.size())));
  const Transform to_rays = inverse(
      from_columns(view.u, view.v, pixel_position(view, {side, side}, 0, 0) - view.source, view.source));
  std::vector<float> cover(transmission.size());
  for (const Ball& ball : path) {
    const Millimetres at = move_point(to_rays, ball.centre);
    const double reach_px = kRadiusMm / at.z / length(view.u) + 0.5;
    for_each_near(at.y / at.z, reach_px, side, [&](int y) {
      for_each_near(at.x / at.z, reach_px, side, [&](int x) {
        const double share = std::min(reach_px - std::hypot(x - at.x / at.z, y - at.y / at.z), 1.0);
        cover[y * side + x] = std::max<float>(cover[y * side + x], share);
      });
    });
  }
  for (std::size_t pixel = 0; pixel < cover.size(); ++pixel)
    transmission[pixel] *= 1 - kOpacity * cover[pixel];
}

}  // namespace

io::ScanDescription MovingHead::description() const {
  const float spacing_mm = kHeadPanelMm / options_.side;
  io::ScanDescription scan;
  scan.matrix_x = scan.matrix_y = options_.side;
  scan.detector = {.full_scale = kHeadFullScale,
                   .pixel_spacing_mm = {spacing_mm, spacing_mm},
                   .frame_time_ms = options_.frame_time_ms / options_.planes};
  return scan;
}

Volume MovingHead::ct_hu(int side) {
  constexpr double kCubeMm = 192;
  constexpr float kAgentHu = 380;
  const double edge_mm = kCubeMm / side;
  const double first_mm = (edge_mm - kCubeMm) / 2;
  Volume ct{{{side, side, side},
             {first_mm, first_mm, first_mm},
             {{{edge_mm, 0, 0}, {0, edge_mm, 0}, {0, 0, edge_mm}}}},
            {}};
  const auto place = [&](int i, int j, int k) {
    return ct.grid.origin + Millimetres{1.0 * i, 1.0 * j, 1.0 * k} * edge_mm;
  };
  // A voxel on a surface is filled by its distance from that.
  const auto for_each_filled = [&](const Millimetres& centre, const Millimetres& half_axes,
                                   const auto& fill) {
    const Millimetres at = (centre - ct.grid.origin) * (1 / edge_mm);
    const auto scaled = [&](const Millimetres& mm) {
      return Millimetres{mm.x / half_axes.x, mm.y / half_axes.y, mm.z / half_axes.z};
    };
    for_each_near(at.z, half_axes.z / edge_mm + 1, side, [&](int k) {
      for_each_near(at.y, half_axes.y / edge_mm + 1, side, [&](int j) {
        for_each_near(at.x, half_axes.x / edge_mm + 1, side, [&](int i) {
          const Millimetres way = scaled(place(i, j, k) - centre);
          const double radius = length(way);
          const double outside_mm = radius < 0.1 ? -edge_mm : (radius - 1) * radius / length(scaled(way));
          fill((k * side + j) * side + i,
               static_cast<float>(std::clamp(0.5 - outside_mm / edge_mm, 0.0, 1.0)));
        });
      });
    });
  };
  ct.values.assign(ct.grid.voxels(), 0);
  for (const std::vector<Ball>& vessel : head_vessels()) {
    for (const auto& [centre, radius_mm] : vessel) {
      for_each_filled(centre, {radius_mm, radius_mm, radius_mm}, [&](int voxel, float share) {
        ct.values[voxel] = std::max(ct.values[voxel], kAgentHu * share);
      });
    }
  }
  for (float& hu : ct.values) hu -= 1000;
  for (const tomo::Ellipsoid& part : head_parts()) {
    for_each_filled(part.centre, part.half_axes, [&](int voxel, float share) {
      ct.values[voxel] += 1000 * share * part.per_mm / kHeadWaterPerMm;
    });
  }
  return ct;
}

double MovingHead::phase_rad(int index) const {
  const int frames = options_.cycle * options_.planes;
  return 2 * std::numbers::pi * (index % frames) / frames;
}

Transform MovingHead::pose(int index) const {
  const double phase = phase_rad(index);
  return rigid_motion({0.07 * std::sin(phase), 0.09 * std::sin(phase + 1), 0.06 * std::cos(2 * phase)},
                      {6 * std::cos(phase), 3 * std::sin(phase), 4 * std::sin(2 * phase) - 2});
}

io::DetectorFrame MovingHead::frame(int index) const {
  const double phase = phase_rad(index);
  const bool is_second_plane = index % options_.planes == 1;
  // The C-arm rests at either end of its turn.
  const double turned = std::clamp(0.5 - std::cos(phase), 0.0, 1.0);
  io::DetectorFrame frame;
  io::CarmPosition& carm = frame.label.carm;
  carm = {.primary_deg = static_cast<float>(30 * turned - (is_second_plane ? 90 : 0)),
          .secondary_deg = static_cast<float>(is_second_plane ? 0 : 10 * turned),
          .source_to_detector_mm = 1200,
          .source_to_isocentre_mm = 750,
          .table_left_mm = static_cast<float>(8 * std::sin(phase)),
          .table_posterior_mm = 0,
          .table_head_mm = static_cast<float>(5 * turned),
          .orientation = 0,
          .is_second_plane = is_second_plane};
  carm.complete_spacing(description().detector->pixel_spacing_mm);
  frame.label.repetition = static_cast<std::uint16_t>(index);
  frame.label.series.slice = is_second_plane ? 1 : 0;

  const Transform to_head =
      inverse(compose(rigid_motion({}, {carm.table_left_mm, 0, carm.table_head_mm}), pose(index)));
  const ViewGeometry in_room = io::view_of(carm);
  const ViewGeometry view{move_point(to_head, in_room.source), move_point(to_head, in_room.detector),
                          move_direction(to_head, in_room.u), move_direction(to_head, in_room.v)};
  std::vector<float> transmission =
      tomo::transmission_through(head_parts(), view, false, {options_.side, options_.side});
  darken_by_wire(view, options_.side, 0.7 - 0.28 * std::cos(phase), transmission);

  std::seed_seq seeds{options_.seed, index};
  std::mt19937 random(seeds);
  std::normal_distribution<double> normal;
  const double counts_per_photon = kHeadFullScale / 2 / options_.photons;
  std::vector<std::uint16_t> counts(transmission.size());
  std::ranges::transform(transmission, counts.begin(), [&](float share) {
    constexpr double kManyPhotons = 30;  // From here on, their distribution is as good as normal.
    const double mean = options_.photons * share;
    const double photons = mean < kManyPhotons ? std::poisson_distribution(mean)(random)
                                               : mean + std::sqrt(mean) * normal(random);
    return std::lround(std::clamp<double>(counts_per_photon * photons, 0, kHeadFullScale));
  });
  frame.counts = std::move(counts);
  return frame;
}

double MovingHead::error_mm(const Transform& found, int index) const {
  const Transform truth = pose(index);
  double sum_mm = 0;
  int count = 0;
  for (const std::vector<Ball>& vessel : head_vessels()) {
    for (const Ball& ball : vessel)
      sum_mm += length(move_point(found, ball.centre) - move_point(truth, ball.centre));
    count += static_cast<int>(vessel.size());
  }
  return sum_mm / count;
}

}  // namespace tactus::tools
