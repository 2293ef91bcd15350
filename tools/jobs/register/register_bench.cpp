// `register` on a simulated head: the warm-up, the load of `bench preempt`, and `bench register`.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numbers>
#include <random>

#include "recon/registration/matcher.hpp"
#include "recon/registration/pose_tracker.hpp"
#include "recon/registration/simulated_registration.hpp"
#include "tools/jobs/register/register.hpp"

namespace tactus::tools {
namespace {

using registration::SimulatedRegistration;
using Figures = std::map<std::string, double>;

/// Thin foam for air keeps the volume from being cropped, and the poses are so close to the identity that
/// nearly every ray crosses all of it.
Figures measure_drrs(Stream& stream, SimulatedRegistration& scene, const BenchOptions& options) {
  constexpr int kPoses = 32;
  Volume filled = scene.ct;
  for (float& value_hu : filled.values) value_hu = std::max(value_hu, -800.0F);
  const registration::PreparedCt ct(stream, filled);
  registration::Matcher matcher(stream, ct.finest(), scene.views, Measure::kGradientCorrelation);
  std::vector<Transform> poses;
  for (int index = 0; index < kPoses; ++index) {
    const auto wobble = [&](double rate) { return std::sin(rate * index); };
    poses.push_back(rigid_motion(Vec3<double>{wobble(1), wobble(2), wobble(3)} * 0.05,
                                 Millimetres{wobble(4), wobble(5), wobble(6)} * 2));
  }
  const double drrs = matcher.similarities(poses).size() * scene.views.size();
  const double round_ms =
      time_each(options.budget_ms, 1, [&](int /*index*/) { matcher.similarities(poses); }).median_ms;
  fmt::print("drrs          {:.0f} a second with their similarities; {:.3f} for a round of {:.0f}\n",
             1000 * drrs / round_ms, round_ms, drrs);
  return {{"drrs_per_second", 1000 * drrs / round_ms}, {"round_ms", round_ms}};
}

/// Times the way from the CT in HU to the pose, and again from a CT that is already prepared.
Figures measure_registration(Stream& stream, SimulatedRegistration& scene, const BenchOptions& options) {
  const registration::Problem problem = scene.problem(stream);
  const registration::Result result = registration::register_volume(stream, problem);
  const double whole_ms = time_each(options.budget_ms, 1, [&](int /*index*/) {
                            register_volume(stream, scene.problem(stream));
                          }).median_ms;
  const double prepared_ms =
      time_each(options.budget_ms, 1, [&](int /*index*/) { register_volume(stream, problem); }).median_ms;
  fmt::print(
      "registration  {:.1f}, or {:.1f} with the CT prepared; from {:.1f} to {:.3f} mm off in {} rounds of {} "
      "DRRs in all\n",
      whole_ms, prepared_ms, scene.error_mm(problem.start), scene.error_mm(result.pose), result.rounds,
      result.drrs);
  return {{"registration_ms", whole_ms},
          {"prepared_ms", prepared_ms},
          {"error_mm", scene.error_mm(result.pose)},
          {"rounds", result.rounds},
          {"drrs", result.drrs}};
}

registration::SimulationOptions cluttered(const Transform& truth, unsigned seed) {
  return {.truth = truth, .scatter = 0.05, .instruments = 3, .seed = seed};
}

/// Any rotation is as likely as any other, and so is any distance up to `most_mm`.
Transform random_motion(std::mt19937& random, double most_mm) {
  std::normal_distribution<double> normal;
  const auto vector = [&] { return Vec3<double>{normal(random), normal(random), normal(random)}; };
  const Vec3<double> axis = vector();
  const double angle = 2 * std::atan2(length(axis), normal(random));
  const Vec3<double> way = registration::unit(vector());
  return rigid_motion(registration::unit(axis) * angle,
                      way * std::uniform_real_distribution(0.0, most_mm)(random));
}

/// Each start has its own true pose, instruments and noise. The CT is prepared.
Figures measure_global(Stream& stream, SimulatedRegistration& scene, const BenchOptions& options) {
  const int starts = options.starts.value_or(stream.device().is_gpu() ? 100 : 1);
  registration::Problem problem = scene.problem(stream);
  std::mt19937 random(1);
  std::vector<double> times_ms;
  int found = 0;
  int converged = 0;
  int misled = 0;
  for (int start = 0; start < starts; ++start) {
    scene.expose(cluttered(random_motion(random, 25), start));
    problem.views = scene.views;
    problem.start = compose(scene.truth, random_motion(random, 100));
    const auto begin = std::chrono::steady_clock::now();
    const registration::Result result = register_volume(stream, problem);
    times_ms.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count());
    const double error_mm = scene.error_mm(result.pose);
    found += error_mm <= 1 ? 1 : 0;
    converged += result.converged ? 1 : 0;
    misled += result.converged && error_mm > 5 ? 1 : 0;
  }
  std::ranges::sort(times_ms);
  fmt::print(
      "global        {:.0f}, and at most {:.0f}; of {} starts, {} end within 1 mm and {} converge, {} of "
      "them over 5 mm off\n",
      times_ms[starts / 2], times_ms.back(), starts, found, converged, misled);
  return {{"median_ms", times_ms[starts / 2]},
          {"longest_ms", times_ms.back()},
          {"starts", starts},
          {"within_1_mm", found},
          {"converged", converged},
          {"converged_over_5_mm", misled}};
}

/// The head nods and sways, by about a millimetre and half a degree between renewals.
Figures measure_tracking(Stream& stream, SimulatedRegistration& scene, const BenchOptions& options) {
  constexpr int kCycle = 12;
  std::vector<std::vector<registration::View>> frames;
  std::vector<Transform> truths;
  for (int frame = 0; frame < kCycle; ++frame) {
    const double phase = 2 * std::numbers::pi * frame / kCycle;
    scene.expose(cluttered(
        rigid_motion({0.02 * std::sin(phase), 0, 0}, {2 * std::cos(phase), 2 * std::sin(phase), 0}), frame));
    frames.push_back(scene.views);
    truths.push_back(scene.truth);
  }
  registration::PoseTracker tracker(stream, scene.problem(stream).ct);
  tracker.search(frames.back());
  double error_mm = 0;
  int distrusted = 0;
  const Latency latency = time_each(options.budget_ms, kCycle, [&](int index) {
    const registration::Result result = tracker.renew(frames[index % kCycle]);
    scene.truth = truths[index % kCycle];
    error_mm = std::max(error_mm, scene.error_mm(result.pose));
    distrusted += result.converged ? 0 : 1;
  });
  fmt::print("tracking      {:.1f} for a renewal, p99 {:.1f}; at most {:.2f} mm off, and {} not trusted\n",
             latency.median_ms, latency.p99_ms, error_mm, distrusted);
  return {{"median_ms", latency.median_ms},
          {"p99_ms", latency.p99_ms},
          {"error_mm", error_mm},
          {"distrusted", distrusted}};
}

void bench_register(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  SimulatedRegistration scene;
  const auto background = Stream::open(stream.device(), Urgency::kBackground);
  for (const auto& [name, measure] : {std::pair{"drrs", &measure_drrs},
                                      {"registration", &measure_registration},
                                      {"tracking", &measure_tracking},
                                      {"global", &measure_global}}) {
    if (!options.wants(name)) continue;
    results.push_back(
        {describe(stream.device()), name, "register", measure(*background, scene, options), {}});
    std::fflush(stdout);
  }
}

}  // namespace

Benchmark register_benchmark() {
  return {"register", {"drrs", "registration", "tracking", "global"}, bench_register};
}

sched::TaskGraph register_load(Stream& stream) {
  const auto [side, finalists] = stream.device().is_gpu() ? std::pair(256, 8) : std::pair(128, 2);
  const SimulatedRegistration scene({.voxels_per_side = side, .matrix = {side, side}});
  return registration_job(scene.problem(stream), registration::wide_search(finalists),
                          [](const registration::Result& /*pose*/) {});
}

void warm_up_register(Stream& stream) {
  const SimulatedRegistration scene({.voxels_per_side = 32, .matrix = {32, 32}});
  // A GPU loads a kernel when it is first launched, and stalls meanwhile.
  using enum registration::Reach;
  register_volume(stream, scene.problem(stream), {.reach = stream.device().is_gpu() ? kGlobal : kLocal});
}

}  // namespace tactus::tools
