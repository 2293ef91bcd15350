// Cases for DRRs, their similarity to views, and whole registrations.
#include <climits>
#include <complex>
#include <numeric>

#include "kernels/buffer.hpp"
#include "kernels/registration/template_sweep.hpp"
#include "recon/registration/features.hpp"
#include "recon/registration/matcher.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/exact_image.hpp"
#include "tools/selftest/fickle_gate.hpp"

namespace tactus::tools {
namespace {

using registration::Matcher;
using registration::PreparedCt;
using registration::View;

/// A Gaussian of water's density at its peak, whose integral along a half-line has a closed form.
struct Blob {
  Millimetres centre;
  double sigma_mm;

  double density(const Millimetres& point) const {
    return std::exp(-dot(point - centre, point - centre) / (2 * sigma_mm * sigma_mm));
  }

  double integral_mm(const Millimetres& from, const Millimetres& through) const {
    const Vec3<double> direction = (through - from) * (1 / length(through - from));
    const double to_nearest_mm = dot(centre - from, direction);
    return density(from + direction * to_nearest_mm) * sigma_mm * std::sqrt(std::numbers::pi / 2) *
           std::erfc(-to_nearest_mm / (sigma_mm * std::numbers::sqrt2));
  }
};

constexpr std::array<Blob, 2> kBlobs{{{{3, -2, 1}, 9}, {{-9, 8, -6}, 6}}};

/// The grid is oblique, sheared and left-handed, and about 90 mm a side.
Volume blob_volume(const std::array<int, 3>& size) {
  const std::array<Millimetres, 3> sides{{{88, 20, -9}, {19, -86, 14}, {12, 25, 90}}};
  Volume ct{{size, (sides[0] + sides[1] + sides[2]) * -0.5, {}}, {}};
  for (int axis = 0; axis < 3; ++axis) ct.grid.steps[axis] = sides[axis] * (1.0 / (size[axis] - 1));
  ct.values = tabulate(ct.grid.voxels(), [&](int voxel) -> float {
    const int row = voxel / size[0];
    const int slice = row / size[1];
    const auto& [i, j, k] = ct.grid.steps;
    const Millimetres point = ct.grid.origin + i * (voxel % size[0]) + j * (row % size[1]) + k * slice;
    return 1000 * (kBlobs[0].density(point) + kBlobs[1].density(point) - 1);
  });
  ct.values.front() = ct.values.back() = -899;  // This keeps the blobs' tails from being cropped.
  return ct;
}

/// Makes a view of noise for each source. The detectors pass through the origin, and are 80 mm wide.
std::vector<View> views_from(std::span<const Millimetres> sources, Extent matrix, Random& random) {
  return tabulate(sources.size(), [&](int view) {
    const Vec3<double> u = cross(sources[view], {0.2, 0.3, 1});
    const Vec3<double> v = cross(sources[view], u);
    const ViewGeometry geometry{
        sources[view], {}, u * (80 / length(u) / matrix.width), v * (70 / length(v) / matrix.height)};
    return View{geometry, matrix, random.reals(matrix.area(), 1, 2), {}};
  });
}

double drrs(Stream& stream, const std::array<int, 3>& size, double scale_mm) {
  constexpr Extent kMatrix{37, 21};
  // The sources lie on both sides of every axis, on a diagonal, and in the blobs' fringe.
  constexpr Millimetres kSources[] = {{400, 0, 0}, {-300, 9, 0}, {0, 400, 0},  {0, -500, 0},
                                      {0, 0, 400}, {9, 0, -400}, {99, 99, 99}, {24, 0, 9}};
  const Transform pose = rigid_motion({0.2, -0.1, 0.3}, {2, -3, 1});
  Random random;
  const std::vector<View> views = views_from(kSources, kMatrix, random);
  const PreparedCt ct(stream, blob_volume(size));
  const std::vector<float> pixels = Matcher(stream, ct.at_scale(scale_mm), views, {}).drrs(pose).pixels;

  double error = 0;
  for (auto drr = pixels.begin(); const View& view : views) {
    const ExactImage expected(kMatrix, [&](int x, int y) {
      const auto& [source, detector, u, v] = view.geometry;
      const int column = x - kMatrix.width / 2;
      const int row = y - kMatrix.height / 2;
      const Millimetres pixel = u * column + v * row;
      double integral_mm = 0;
      for (const Blob& blob : kBlobs)
        integral_mm += Blob{move_point(pose, blob.centre), blob.sigma_mm}.integral_mm(source, pixel);
      return integral_mm;
    });
    error = worse(error, expected.deviation_of({drr, drr + kMatrix.area()}));
    drr += kMatrix.area();
  }
  return error;
}

using Stencil = std::array<double, 9>;

/// Returns Pearson's correlation after the stencil, over the pixels whose whole neighbourhood is unmasked.
double correlation(const View& view, const float* drr, const Stencil& stencil) {
  std::vector<double> a;
  std::vector<double> b;
  for (int y = 0; y + 2 < view.matrix.height; ++y) {
    for (int x = 0; x + 2 < view.matrix.width; ++x) {
      const auto pixel = [&](int tap) { return (y + tap / 3) * view.matrix.width + x + tap % 3; };
      if (sum_over(9, [&](int tap) -> int { return view.mask[pixel(tap)]; }) < 9) continue;
      a.push_back(sum_over(9, [&](int tap) { return stencil[tap] * view.line_integrals[pixel(tap)]; }));
      b.push_back(sum_over(9, [&](int tap) { return stencil[tap] * drr[pixel(tap)]; }));
    }
  }
  const auto covariance = [](const std::vector<double>& one, const std::vector<double>& other) {
    const double mean = std::reduce(one.begin(), one.end()) / one.size();
    return sum_over(one.size(), [&](int i) { return (one[i] - mean) * other[i]; });
  };
  return covariance(a, b) / std::sqrt(covariance(a, a) * covariance(b, b));
}

double similarity(Stream& stream, Measure measure, Extent matrix, int pose_count) {
  Random random;
  const PreparedCt ct(stream, blob_volume({15, 13, 11}));
  constexpr Millimetres kSources[] = {{300, 0, 0}, {0, 300, 50}, {-200, 0, 200}};
  std::vector<View> views = views_from(kSources, matrix, random);
  const std::vector<float> shadows = Matcher(stream, ct.finest(), views, measure).drrs(kIdentity).pixels;
  const float* shadow = shadows.data();
  for (View& view : views) {
    for (float& value : view.line_integrals) {
      view.mask.push_back(random.below(30) > 0 ? 1 : 0);
      value = view.mask.back() != 0 ? value + *shadow : NAN;
      ++shadow;
    }
  }
  std::vector<Transform> poses(pose_count);
  for (Transform& pose : poses)
    pose = rigid_motion({random.real(), 0, 0}, {0, random.real(-9, 9), random.real(-9, 9)});

  Matcher matcher(stream, ct.finest(), views, measure);
  const std::vector<std::vector<double>> actual = matcher.similarities(poses);
  Deviation result;
  for (const int pose : {0, pose_count / 2, pose_count - 1}) {
    const registration::DrrStack cast = matcher.drrs(poses[pose]);
    for (std::size_t view = 0; view < views.size(); ++view) {
      const auto of = [&](const Stencil& stencil) {
        return correlation(views[view], cast.of_view(view).data, stencil);
      };
      result.add(actual.at(pose).at(view),
                 measure == Measure::kCrossCorrelation
                     ? of({0, 0, 0, 0, 1, 0, 0, 0, 0})
                     : (of({-1, 0, 1, -2, 0, 2, -1, 0, 1}) + of({-1, -2, -1, 0, 0, 0, 1, 2, 1})) / 2);
    }
  }
  return result.relative();
}

/// The blobs' shadow covers only a part of each view, and the view's border cuts it in some poses.
double edge_similarity(Stream& stream) {
  constexpr Extent kMatrix{131, 97};
  constexpr double kPixelMm = 0.3;
  Random random;
  const PreparedCt ct(stream, blob_volume({15, 13, 11}));
  constexpr Millimetres kSources[] = {{900, 0, 0}, {0, 800, 50}};
  std::vector<View> views = views_from(kSources, kMatrix, random);
  for (View& view : views)
    view.geometry = {view.geometry.source, {}, view.geometry.u * 3, view.geometry.v * 3};
  Matcher matcher(stream);
  matcher.load(ct.finest(), views, Measure::kEdgeCorrelation, kPixelMm);
  const std::array poses{kIdentity, rigid_motion({0.3, 0, 0}, {-90, 80, 20}),
                         rigid_motion({}, {30, -40, -90})};
  const std::vector<std::vector<double>> actual = matcher.similarities(poses);
  const registration::DrrStack cast = matcher.drrs(poses);
  Deviation result;
  for (int drr = 0; drr < 6; ++drr) {
    const std::vector<TargetPixel> seen = features_of(stream, views[drr % 2], Measure::kEdgeCorrelation);
    std::complex<double> product;
    double drr_energy = 0;
    double view_energy = 0;
    for (int pixel = 0; pixel < kMatrix.area(); ++pixel) {
      if (!seen[pixel].counts) continue;
      std::complex<double> edge;
      for (const int y : {-1, 0, 1}) {
        for (const int x : {-1, 0, 1})
          edge += std::complex<double>(x * (2 - y * y), y * (2 - x * x)) *
                  double{cast.of_view(drr).data[pixel + y * kMatrix.width + x]};
      }
      edge /= std::hypot(std::abs(edge), registration::drr_knee(kPixelMm));
      const std::complex<double> target(seen[pixel].features.value[0], seen[pixel].features.value[1]);
      product += edge * std::conj(target);
      drr_energy += std::norm(edge);
      view_energy += std::norm(target);
    }
    result.add(actual[drr / 2][drr % 2], product.real() / std::sqrt(drr_energy * view_energy));
  }
  return result.relative();
}

/// Returns the share of the peaks that differ from those of plain loops. The placements turn by right angles,
/// so nothing is rounded.
double template_peaks(Stream& stream) {
  constexpr int kTemplates = 5;
  constexpr int kSide = TemplateSweep::kTileSide;
  Random random;
  TemplateSweep sweep{kTemplates, 2, {4, 3}, 7, nullptr, nullptr, nullptr, nullptr};
  const Extent map = sweep.map();
  const auto points = tabulate(kTemplates * kTemplatePoints, [&](int /*point*/) {
    return EdgePoint{random.below(13) - 6.0F, random.below(13) - 6.0F, 1.0F * random.below(kEdgeDirections)};
  });
  const auto responses = tabulate(kEdgeDirections * map.area(), [&](int /*pixel*/) {
    return static_cast<std::int8_t>(random.below(255) - 127);
  });
  const Buffer<EdgePoint> points_on_device(stream, points);
  const Buffer<TemplatePlacement> placements(
      stream, std::vector<TemplatePlacement>{{{{1, 0}, {0, 1}}, 0}, {{{0, -1}, {1, 0}}, 4}});
  const Buffer<std::int8_t> responses_on_device(stream, responses);
  const Buffer<TemplatePeak> peaks(stream, sweep.items());
  stream.synchronize();
  sweep.points = points_on_device.data();
  sweep.placements = placements.data();
  sweep.responses = responses_on_device.data();
  sweep.peaks = peaks.data();
  sweep_templates(stream, sweep);

  std::vector<TemplatePeak> expected(sweep.items(), {INT_MIN, 0});
  for (int tried = 0; tried < 2 * kTemplates; ++tried) {
    const bool is_turned = tried % 2 == 1;
    for (int y = 0; y < 3 * kSide; ++y) {
      for (int x = 0; x < 4 * kSide; ++x) {
        const int position = (y + 7) * map.width + x + 7;
        int sum = 0;
        for (const EdgePoint& point :
             std::span(points).subspan(tried / 2 * kTemplatePoints, kTemplatePoints)) {
          const int direction = static_cast<int>(point.direction + (is_turned ? 4 : 0)) % kEdgeDirections;
          const int offset = is_turned ? point.x * map.width - point.y : point.y * map.width + point.x;
          sum += responses[direction * map.area() + position + offset];
        }
        TemplatePeak& peak = expected[2 * tried + (y / kSide * 4 + x / kSide) / TemplateSweep::kTilesPerItem];
        if (sum > peak.sum) peak = {sum, position};
      }
    }
  }
  const std::vector<TemplatePeak> actual = download(stream, peaks);
  return sum_over(expected.size(),
                  [&](int item) -> int {
                    return actual[item].sum != expected[item].sum ||
                           actual[item].position != expected[item].position;
                  }) /
         static_cast<double>(expected.size());
}

/// The error is a share of the starting pose's. A preempted run has to give the very same pose.
double whole_registration(Stream& stream) {
  const registration::SimulatedRegistration scene({.voxels_per_side = 64, .matrix = {75, 67}});
  const registration::Problem problem = scene.problem(stream);
  using enum registration::Reach;
  const registration::Options options{.reach = stream.device().is_gpu() ? kGlobal
                                                                        : kLocal};  // a CPU takes seconds
  const registration::Result result = register_volume(stream, problem, options);
  FickleGate gate(stream.device());
  const auto background = Stream::open(stream.device(), Urgency::kBackground);
  background->set_gate(&gate);
  if (!result.converged || register_volume(*background, problem, options).pose != result.pose) return 1;
  return scene.error_mm(result.pose) / scene.error_mm(problem.start);
}

}  // namespace

SelftestCases registration_cases() {
  constexpr Measure kGradient = Measure::kGradientCorrelation;
  constexpr Measure kCross = Measure::kCrossCorrelation;
  return {{"DRRs", 8e-3, drrs, {101, 77, 63}, 0},
          {"DRRs of a deep volume", 1e-2, drrs, {59, 601, 53}, 0},
          {"DRRs at a coarse scale", 2e-2, drrs, {131, 107, 61}, 1.5},
          {"gradient correlation of DRRs", 1e-5, similarity, kGradient, {131, 67}, 3},
          {"gradient correlation of DRRs in several batches", 1e-5, similarity, kGradient, {17, 13}, 700},
          {"cross-correlation of DRRs", 1e-5, similarity, kCross, {131, 67}, 3},
          {"cross-correlation of DRRs in several batches", 1e-5, similarity, kCross, {17, 13}, 700},
          {"edge correlation of DRRs in windows", 1e-3, edge_similarity},
          {"sweep of edge templates", 1e-9, template_peaks},
          {"registration, alone and preempted", 0.04, whole_registration}};
}

}  // namespace tactus::tools
