// Whole reconstructions of an analytic phantom, as scheduled jobs.
#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "kernels/math/transform.hpp"
#include "recon/tomo/ellipsoid_phantom.hpp"
#include "recon/xray/calibrator.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"

namespace tactus::tools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using tomo::Method;

constexpr double kWater = 0.02;
constexpr double kPixelMm = 2.4;  // 1.6 at the axis
constexpr Extent kDetector{80, 56};

ScanGeometry circle(int views, double step_degrees, double offset_pixels = 0) {
  ScanGeometry geometry;
  for (int index = 0; index < views; ++index) {
    ViewGeometry& view =
        geometry.views.emplace_back(tomo::view_on_circle(40 + index * step_degrees, 500, kPixelMm));
    view.detector = view.detector + view.u * offset_pixels;
  }
  return geometry;
}

ScanGeometry parallel(int views, double step_degrees, double offset_pixels = 0) {
  ScanGeometry geometry = circle(views, step_degrees, offset_pixels);
  for (ViewGeometry& view : geometry.views) {
    view = {view.source + view.u * offset_pixels, view.detector, view.u * (1 / 1.5), view.v * (1 / 1.5)};
  }
  geometry.is_parallel = true;
  return geometry;
}

void move(ViewGeometry& view, const Transform& motion) {
  view = {move_point(motion, view.source), move_point(motion, view.detector), move_direction(motion, view.u),
          move_direction(motion, view.v)};
}

ScanGeometry helix(int views, double step_degrees, double pitch_mm, double offset_pixels = 0) {
  ScanGeometry geometry = circle(views, step_degrees, offset_pixels);
  for (int index = 0; index < views; ++index)
    move(geometry.views[index],
         rigid_motion({}, {0, 0, (index - views / 2.0) * step_degrees * pitch_mm / 360}));
  return geometry;
}

class Tomo : public OnEachDevice {
 protected:
  tomo::Problem scan(const ScanGeometry& geometry, Extent matrix = kDetector) {
    tomo::Problem problem{geometry, xray::uncalibrated(matrix, 1), {}};
    problem.calibration.flats = 1;
    views.clear();
    for (const ViewGeometry& view : geometry.views) {
      views.push_back(std::make_shared<std::vector<float>>(
          transmission_through(phantom, view, geometry.is_parallel, matrix)));
      problem.counts.push_back({ArrayView<const float>{views.back()->data(), matrix}, views.back()});
    }
    return problem;
  }

  tomo::Result reconstruct(const tomo::Problem& problem) {
    sched::Scheduler scheduler({stream().device()});
    return reconstruct_volume(scheduler, problem, options);
  }

  static Millimetres position(const VoxelGrid& grid, int voxel) {
    const auto [width, height, depth] = grid.size;
    const int j = voxel / width % height;
    const int k = voxel / (width * height);
    return move_point(placement(grid), {1.0 * (voxel % width), 1.0 * j, 1.0 * k});
  }

  /// Inside the phantom and away from its edges, as a share of water's attenuation.
  double error(const tomo::Result& result, double radius_mm = INFINITY) const {
    double squares = 0;
    int count = 0;
    for (int voxel = 0; voxel < std::ssize(result.volume.values); ++voxel) {
      const Millimetres at = position(result.volume.grid, voxel);
      const double truth = attenuation_at(phantom, at);
      bool counts = truth > 0 && length(at) < radius_mm;
      for (int corner = 0; corner < 8 && counts; ++corner)
        counts = attenuation_at(phantom, at + Millimetres{corner % 2 - 0.5, (corner & 2) / 2.0 - 0.5,
                                                          (corner & 4) / 4.0 - 0.5} *
                                                  6) == truth;
      if (!counts) continue;
      squares += std::pow(result.volume.values[voxel] - truth, 2);
      ++count;
    }
    return std::sqrt(squares / count) / kWater;
  }

  double error_of(const ScanGeometry& geometry, Extent matrix = kDetector) {
    const tomo::Result result = reconstruct(scan(geometry, matrix));
    EXPECT_THAT(result.warnings, IsEmpty());
    return error(result);
  }

  static double largest_difference(const std::vector<float>& one, const std::vector<float>& other) {
    EXPECT_EQ(one.size(), other.size());
    const auto larger = [](float a, float b) { return std::isnan(b) ? b : std::max(a, b); };
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0F, larger,
                              [](float a, float b) { return std::abs(a - b); }) /
           kWater;
  }

  std::vector<tomo::Ellipsoid> phantom{{kWater, {3, -2, 0}, {50, 42, 34}},
                                       {0.8 * kWater, {20, 8, -10}, {13, 10, 11}},
                                       {-0.7 * kWater, {-18, -12, 8}, {11, 15, 12}}};
  tomo::Options options{
      .size = {{48, 44, 36}}, .voxel_mm = {{2.4, 2.4, 2.4}}, .filter = tomo::Filter::kSheppLogan};
  std::vector<std::shared_ptr<std::vector<float>>> views;
};
TACTUS_ON_EACH_DEVICE(Tomo);

TEST_P(Tomo, FdkIsTrueOnEveryKindOfOrbit) {
  EXPECT_LT(error_of(circle(120, 3)), 0.012);
  EXPECT_LT(error_of(circle(135, 3)), 0.012) << "more than a turn";
  EXPECT_LT(error_of(circle(100, -2)), 0.015) << "short, clockwise";
  EXPECT_LT(error_of(circle(100, 3)), 0.015) << "300 degrees";
  EXPECT_LT(error_of(circle(120, 137.508)), 0.015) << "golden angles";
  EXPECT_LT(error_of(parallel(90, 2)), 0.012);
  EXPECT_LT(error_of(parallel(91, -2)), 0.012) << "both ends";
  EXPECT_LT(error_of(helix(300, 4, 35), {80, 28}), 0.02);
  EXPECT_LT(error_of(helix(300, -4, 35), {80, 28}), 0.02) << "clockwise and down";
}

TEST_P(Tomo, AnOffsetDetectorSeesAnObjectWiderThanItself) {
  for (const double offset_pixels : {16.0, -16.3}) {
    EXPECT_LT(error_of(circle(180, 2, offset_pixels), {48, 56}), 0.02) << offset_pixels;
    EXPECT_LT(error_of(parallel(180, 2, offset_pixels / 1.5), {48, 56}), 0.02) << offset_pixels;
  }
  EXPECT_LT(error_of(helix(400, 3, 35, 16), {48, 28}), 0.03);
}

TEST_P(Tomo, AFractionOfAPixelCausesNoShading) {
  for (const double offset_pixels : {0.25, -0.5}) {
    EXPECT_LT(error_of(circle(120, 3, offset_pixels)), 0.012);
    EXPECT_LT(error_of(circle(100, 2, offset_pixels)), 0.015);
  }
}

TEST_P(Tomo, AnOrbitMayWobbleAboutAnyAxisWithTheDetectorOnItsSide) {
  ScanGeometry geometry = circle(105, 2);
  for (int index = 0; ViewGeometry & view : geometry.views) {
    const auto wobble = [&](double rate) { return std::sin(rate * index); };
    move(view, rigid_motion(Vec3<double>{wobble(0.11), wobble(0.07), wobble(0.3) / 2} * 0.01,
                            Millimetres{wobble(0.2), wobble(0.13), wobble(0.05)} * 2));
    move(view, rigid_motion({1.2, 0.3, 0}, {2, 1, -1}));
    std::swap(view.u, view.v);
    ++index;
  }
  EXPECT_LT(error_of(geometry, {80, 84}), 0.02);
}

TEST_P(Tomo, TooShortAnArcIsRefusedOrNamedAndGivesNoNan) {
  EXPECT_LT(error(reconstruct(scan(circle(62, 3)))), 0.03);
  EXPECT_THAT(error_message([&] { reconstruct(scan(circle(50, 3))); }), HasSubstr("coverage"));
  EXPECT_THAT(error_message([&] {
                reconstruct(scan(helix(200, 4, 70), {80, 28}));
              }),
              HasSubstr("pitch of 70"));
  options.allows_partial = true;
  for (const auto& [count, arc] : {std::pair{62, "186.0"}, {30, "90.0"}, {2, "6.0"}}) {
    const tomo::Result result = reconstruct(scan(circle(count, 3)));
    EXPECT_THAT(result.warnings, ElementsAre(AllOf(HasSubstr(arc), HasSubstr("fan of 14.6"))));
    EXPECT_TRUE(std::ranges::all_of(result.volume.values, [](float value) { return std::isfinite(value); }));
  }
}

TEST_P(Tomo, GapsAndAShortHelixAreNamedButDroppedViewsAreNot) {
  ScanGeometry geometry = circle(360, 1, 16);
  geometry.views.erase(geometry.views.begin() + 50, geometry.views.begin() + 52);
  EXPECT_LT(error_of(geometry, {48, 56}), 0.02);
  geometry.views.erase(geometry.views.begin() + 50, geometry.views.begin() + 56);
  EXPECT_LT(error_of(geometry, {48, 56}), 0.03) << "the long side is kept";
  geometry = circle(120, 3);
  for (const int first : {90, 20})
    geometry.views.erase(geometry.views.begin() + first, geometry.views.begin() + first + 14);
  EXPECT_THAT(reconstruct(scan(geometry)).warnings, ElementsAre(HasSubstr("gap of 45.0 degrees")));
  EXPECT_THAT(reconstruct(scan(helix(60, 6, 30))).warnings, ElementsAre(HasSubstr("climbs 30 mm")));
}

TEST_P(Tomo, OneLimitHoldsForDirectionsMissingAtTheEndsOfHalfATurnAndWithinIt) {
  EXPECT_LT(error(reconstruct(scan(parallel(86, 2)))), 0.04);
  ScanGeometry geometry = parallel(90, 2);
  geometry.views.erase(geometry.views.begin() + 30, geometry.views.begin() + 50);
  for (const ScanGeometry& lacking : {geometry, parallel(70, 2)})
    EXPECT_THAT(error_message([&] { reconstruct(scan(lacking)); }), HasSubstr("coverage"));
  options.method = Method::kSirt;
  EXPECT_THAT(error_message([&] { reconstruct(scan(circle(30, 3))); }), HasSubstr("coverage"));
}

TEST_P(Tomo, AnOffsetDetectorKeepsItsLongSideOrIsRefused) {
  EXPECT_LT(error(reconstruct(scan(circle(162, 2, 16), {48, 56}))), 0.15);
  const tomo::Problem short_scan = scan(circle(100, 2, 16), {48, 56});
  EXPECT_THAT(error_message([&] { reconstruct(short_scan); }), HasSubstr("needs a full turn"));
}

TEST_P(Tomo, AnAxisFarOffCentreWidensTheGridOrIsWarnedOf) {
  tomo::Problem problem = scan(circle(120, 3, 16), {48, 36});
  options = {};
  const int true_width = reconstruct(problem).volume.grid.size[0];
  problem.geometry = circle(120, 3);
  options.axis.pixels = -16;
  EXPECT_EQ(reconstruct(problem).volume.grid.size[0], true_width);
  options = {.finds_axis = true};
  EXPECT_THAT(reconstruct(problem).warnings, ElementsAre(HasSubstr("more than the volume holds")));
}

TEST_P(Tomo, ASpotIsFoundInAVolumeOfOneSlice) {
  phantom.push_back({10 * kWater, {-6, 12, 0}, {2, 2, 2}});
  options = {.size = {{81, 81, 1}}, .voxel_mm = {{1.5, 1.5, 1.5}}, .has_features = true};
  const std::vector<tomo::Spot> spots = reconstruct(scan(circle(120, 3))).spots;
  ASSERT_FALSE(spots.empty());
  EXPECT_THAT(spots[0].voxel, ElementsAre(36, 48, 0));
}

TEST_P(Tomo, WhatCannotBeReconstructedIsRefusedWithItsCause) {
  tomo::Problem problem = scan(circle(12, 30));
  problem.counts.pop_back();
  EXPECT_THAT(error_message([&] { reconstruct(problem); }), HasSubstr("has 12 views, but the scan has 11"));
  EXPECT_THAT(error_message([&] { reconstruct(scan(circle(5, 0))); }), HasSubstr("views that turn"));
  EXPECT_THAT(error_message([&] { reconstruct(scan(circle(12, 30, 50))); }), HasSubstr("off the detector"));
  problem = scan(circle(12, 30));
  for (const auto& view : views) std::ranges::fill(*view, 0);
  EXPECT_THAT(error_message([&] { reconstruct(problem); }), HasSubstr("blank"));
  options.finds_axis = options.allows_partial = true;
  EXPECT_THAT(error_message([&] { reconstruct(scan(circle(12, 3))); }), HasSubstr("face each other"));
  options.size = {{2000, 2000, 2000}};
  EXPECT_THAT(error_message([&] { reconstruct(problem); }), HasSubstr("2000 x 2000 x 2000"));
}

TEST_P(Tomo, TheGridHoldsTheFieldOfViewAndHounsfieldUnitsFollowWater) {
  options = {.water_per_mm = kWater};
  const Volume volume = reconstruct(scan(circle(120, 3))).volume;
  EXPECT_THAT(volume.grid.size, ElementsAre(79, 79, 56));
  EXPECT_NEAR(length(volume.grid.steps[0]), 1.6, 1e-6);
  EXPECT_NEAR(volume.values[(28 * 79 + 39) * 79 + 39], 0, 15);
  EXPECT_EQ(volume.values[28 * 79 * 79], -1000);
}

TEST_P(Tomo, PaddingAndShuttersTakeTheRimOffAnObjectThatOverhangs) {
  constexpr double kSeenMm = 26;
  const tomo::Problem narrow = scan(circle(120, 3), {36, 56});
  const double padded = error(reconstruct(narrow), kSeenMm);
  EXPECT_LT(padded, 0.09);
  const tomo::Problem shuttered = scan(circle(120, 3));
  for (const auto& view : views) {
    for (int pixel = 0; pixel < kDetector.area(); ++pixel)
      (*view)[pixel] *= std::abs(pixel % kDetector.width - 39.5) < 21 ? 1 : 0;
  }
  EXPECT_NEAR(error(reconstruct(shuttered), kSeenMm), padded, 0.002);
  options.padding = 0;
  EXPECT_GT(error(reconstruct(narrow), kSeenMm), 4 * padded);
}

TEST_P(Tomo, DefectsAreRepairedAndRingsSuppressed) {
  tomo::Problem problem = scan(circle(120, 3));
  for (int row = 0; row < kDetector.height; ++row) {
    problem.calibration.defects[row * kDetector.width + 33] = 1;
    for (const auto& view : views) (*view)[row * kDetector.width + 33] = 7;
  }
  EXPECT_LT(error(reconstruct(problem)), 0.013);
  for (int row = 0; row < kDetector.height; ++row) problem.calibration.flat[row * kDetector.width + 44] = 1.1;
  const double ringed = error(reconstruct(problem));
  options.ring_pixels = 2;
  EXPECT_LT(error(reconstruct(problem)), ringed / 2);
}

TEST_P(Tomo, TheAxisIsFoundWithItsTilt) {
  constexpr double kShiftPixels = -2.7;
  constexpr double kTiltRad = 0.02;
  options.finds_axis = true;
  for (const ScanGeometry& nominal : {circle(120, 3), circle(110, 2), parallel(90, 2), helix(240, 4, 60)}) {
    ScanGeometry real = nominal;
    for (ViewGeometry& view : real.views) {
      const Millimetres u = view.u * std::cos(kTiltRad) + view.v * std::sin(kTiltRad);
      const Millimetres slide = u * -kShiftPixels;
      view = {view.source + slide * (real.is_parallel ? 1 : 0), view.detector + slide, u,
              view.v * std::cos(kTiltRad) - view.u * std::sin(kTiltRad)};
    }
    tomo::Problem problem = scan(real);
    problem.geometry = nominal;
    const tomo::Result result = reconstruct(problem);
    EXPECT_NEAR(result.axis.pixels, kShiftPixels, 0.1) << nominal.views.size();
    EXPECT_NEAR(result.axis.tilt_degrees, 1.146, 0.25) << nominal.views.size();
    EXPECT_LT(error(result), 0.025);
  }
}

TEST_P(Tomo, SirtBeatsFdkOnFewViewsAndGainsFromSubsets) {
  for (const ScanGeometry& geometry : {circle(15, 24), parallel(15, 12)}) {
    const tomo::Problem problem = scan(geometry);
    options.subsets = {};
    options.method = Method::kFdk;
    const double fdk = error(reconstruct(problem));
    options.method = Method::kSirt;
    const tomo::Result result = reconstruct(problem);
    EXPECT_LT(error(result), 0.8 * fdk);
    EXPECT_GE(std::ranges::min(result.volume.values), 0);
    options.subsets = 1;
    EXPECT_GT(error(reconstruct(problem)), error(result));
  }
}

TEST_P(Tomo, TomosynthesisOverAFixedDetectorRanksTheBeadsAndNoEdge) {
  const std::vector<Millimetres> beads{{10.25, -7.75, 6}, {-14, 5, -9}, {2, 16, 0}};
  phantom = {{kWater, {}, {60, 27, 20}}, {2 * kWater, {0, -16, 3}, {80, 1.2, 1.2}}};
  for (int rank = 0; rank < 3; ++rank)
    phantom.push_back({(12 - 3 * rank) * kWater, beads[rank], {0.8, 0.8, 0.8}});
  ScanGeometry geometry;
  for (int view = -6; view <= 6; ++view)
    geometry.views.push_back({{30.0 * view, 0, 600}, {0, 0, -30}, {0, 0.5, 0}, {0.5, 0, 0}});
  const tomo::Problem problem = scan(geometry, {140, 180});
  std::mt19937 random(1);
  for (const auto& view : views) {
    for (float& pixel : *view) pixel += std::normal_distribution<float>(0, 0.003)(random);
  }
  options = {.method = Method::kTomosynthesis,
             .size = {{120, 120, 21}},
             .voxel_mm = {{0.5, 0.5, 1.5}},
             .filter = tomo::Filter::kHann,
             .has_features = true};
  const tomo::Result result = reconstruct(problem);
  ASSERT_GE(result.spots.size(), 3);
  for (int rank = 0; rank < 3; ++rank)
    EXPECT_LT(length(result.spots[rank].position - beads[rank]), 0.8) << rank;
  if (result.spots.size() > 3) {
    EXPECT_LT(result.spots[3].score, result.spots[2].score / 3);
  }
  const auto [i, j, k] = result.spots[0].voxel;
  const float* peak = &result.volume.values[(k * 120 + j) * 120 + i];
  const float* gradient = &result.gradient[peak - result.volume.values.data()];
  EXPECT_GT(gradient[2], 2 * gradient[0]);

  options.filter = tomo::Filter::kNone;
  EXPECT_NEAR(reconstruct(problem).volume.values[(10 * 120 + 60) * 120 + 60], kWater * 40 / 31.5,
              0.05 * kWater);
}

TEST_P(Tomo, SlabsOnSeveralDevicesAndInTurnsGiveTheSameVolume) {
  options.size = {{96, 96, 80}};
  options.voxel_mm = {{1.2, 1.2, 1.1}};
  options.has_features = true;
  const tomo::Problem problem = scan(helix(24, 45, 35), {80, 28});
  const tomo::Result whole = reconstruct(problem);
  const Device device = stream().device();
  sched::Scheduler several({device, device, device});
  sched::Scheduler small({device}, {.memory_bytes = 6'000'000, .job_memory_share = 1});
  for (sched::Scheduler* scheduler : {&several, &small}) {
    const tomo::Result result = reconstruct_volume(*scheduler, problem, options);
    EXPECT_LT(largest_difference(result.volume.values, whole.volume.values), 5e-3);
    EXPECT_LT(largest_difference(result.contrast, whole.contrast), 5e-3);
    EXPECT_LT(largest_difference(result.gradient, whole.gradient), 5e-3);
  }
  const auto backprojections = [](const std::vector<sched::Span>& spans) {
    return std::ranges::count_if(spans, [](const sched::Span& span) { return span.task == "backproject"; });
  };
  EXPECT_GE(backprojections(small.trace()), 2);
  EXPECT_GE(backprojections(several.trace(2, {})), 1);

  sched::Scheduler tiny({device}, {.memory_bytes = 1'000'000});
  EXPECT_THAT(error_message([&] { reconstruct_volume(tiny, problem, options); }), HasSubstr("MiB"));
}

TEST_P(Tomo, AGrowingVolumeEndsAsTheWholeScanDoes) {
  const tomo::Problem problem = scan(circle(70, 3));
  const Volume whole = reconstruct(problem).volume;
  std::vector<const float*> pixels;
  pixels.reserve(views.size());
  for (const auto& view : views) pixels.push_back(view->data());
  sched::Scheduler scheduler({stream().device(), stream().device()});
  {
    GrowingVolume volume(scheduler, problem.geometry, kDetector, options);
    volume.add(std::span(pixels).first(1));
    volume.add(std::span(pixels).subspan(1, 40));
    EXPECT_GT(largest_difference(volume.middle_slices().sagittal, tomo::middle_slices(whole).sagittal), 0.2);
    EXPECT_THAT(error_message([&] { volume.finish(); }), HasSubstr("70 views, but the scan has 41"));
    EXPECT_THAT(error_message([&] { volume.add(pixels); }), HasSubstr("70 views, but the scan has 111"));
    volume.add(std::span(pixels).subspan(41));
    EXPECT_LT(largest_difference(volume.middle_slices().coronal, tomo::middle_slices(whole).coronal), 5e-3);
    EXPECT_LT(largest_difference(volume.middle_slices().sagittal, tomo::middle_slices(whole).sagittal), 5e-3);
    EXPECT_LT(largest_difference(volume.finish().volume.values, whole.values), 5e-3);
  }
  EXPECT_EQ(scheduler.memory_use(0).scan_bytes, 0);
}

TEST_P(Tomo, MemoryIsWhereItBeganAfter500JobsOfWhichSomeAreCancelled) {
  options = {.size = {{24, 24, 8}}, .iterations = 1};
  const tomo::Problem problem = scan(circle(6, 60), {24, 8});
  std::vector<Stream*> streams;
  sched::Scheduler scheduler({stream().device()},
                             {.trace_spans = 16, .open_stream = [&](const Device& device, Urgency urgency) {
                                auto opened = Stream::open(device, urgency);
                                streams.push_back(opened.get());
                                return opened;
                              }});
  const auto held_bytes = [&] {
    return std::transform_reduce(streams.begin(), streams.end(), 0UL, std::plus(),
                                 std::mem_fn(&Stream::held_bytes));
  };
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  int cancelled = 0;
  for (int job = -10; job < 500; ++job) {
    if (job == 0)
      std::tie(device_bytes, host_bytes) = std::pair(held_bytes(), mallinfo2().uordblks + mallinfo2().hblkhd);
    std::stop_source stop;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(20 * (job % 50)));
      if (job % 5 == 0) stop.request_stop();
    });
    options.method = static_cast<Method>((job + 12) % 3);
    try {
      reconstruct_volume(scheduler, problem, options, {stop.get_token()});
    } catch (const sched::Cancelled&) {
      ++cancelled;
    }
  }
  EXPECT_GT(cancelled, 0);
  EXPECT_EQ(scheduler.memory_use(0).job_bytes, 0);
  EXPECT_EQ(held_bytes(), device_bytes);
  EXPECT_LT(mallinfo2().uordblks + mallinfo2().hblkhd, host_bytes + 300'000);
}

}  // namespace
}  // namespace tactus::tools
