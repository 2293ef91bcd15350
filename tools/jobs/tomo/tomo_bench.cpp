// `tomo` on simulated scans: the warm-up, the load of `bench preempt`, and `bench tomo`, which has a C-arm's
// spin, whole, streamed and with corrections, and a stack of parallel slices.
#include <fmt/format.h>

#include <numeric>

#include "kernels/buffer.hpp"
#include "recon/tomo/backprojector.hpp"
#include "recon/xray/calibrator.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"
#include "tools/jobs/tomo/slab_work.hpp"
#include "tools/jobs/tomo/tomo.hpp"
#include "tools/simulate/simulated_spin.hpp"

namespace tactus::tools {
namespace {

using Figures = std::map<std::string, double>;

double median_of(double budget_ms, const std::function<void()>& work) {
  return time_each(budget_ms, 1, [&](int /*index*/) { work(); }).median_ms;
}

/// Times the backprojection of all views, which are filtered already.
double backprojection_ms(const Device& device, const SimulatedSpin& spin, double budget_ms) {
  const auto stream = Stream::open(device, Urgency::kBackground);
  const tomo::ReconstructionPlan plan(spin.problem.geometry, spin.problem.calibration.matrix, spin.options);
  tomo::Backprojector backprojector(*stream, plan);
  const Buffer<float> voxels(*stream, plan.grid.voxels());
  const Buffer<float> pixels(*stream, plan.matrix.area() * plan.batch_views());
  for (int view = 0; view < plan.batch_views(); ++view)
    stream->copy(pixels.data() + view * plan.matrix.area(), spin.transmission.data(),
                 sizeof(float) * plan.matrix.area());
  std::vector<int> views(plan.views.count());
  std::iota(views.begin(), views.end(), 0);
  backprojector.filter(std::span(views).first(plan.batch_views()),
                       {pixels.data(), plan.matrix, plan.batch_views()});
  return median_of(budget_ms, [&] {
    for (int first = 0; first < plan.views.count(); first += plan.batch_views()) {
      backprojector.add(
          std::span(views).subspan(first, std::min(plan.batch_views(), plan.views.count() - first)),
          {voxels.data(), plan.plane(), {0, plan.grid.size[2]}});
    }
  });
}

Figures measure_whole(Stream& stream, const SpinShape& shape, double budget_ms) {
  const SimulatedSpin spin(shape);
  Figures figures{{"backprojection_ms", backprojection_ms(stream.device(), spin, budget_ms)}};
  const double updates = 1.0 * shape.views * shape.size[0] * shape.size[1] * shape.size[2];
  figures["giga_updates_per_second"] = 1e-6 * updates / figures["backprojection_ms"];
  sched::Scheduler scheduler({stream.device()});
  tomo::Result result;
  figures["job_ms"] =
      median_of(budget_ms, [&] { result = reconstruct_volume(scheduler, spin.problem, spin.options); });
  figures["error"] = spin.error(result.volume.grid, result.volume.values.data());
  fmt::print(
      "backprojection {:.1f}, or {:.3g} G updates a second; the whole job {:.1f}; off by {:.2f}% of water\n",
      figures["backprojection_ms"], figures["giga_updates_per_second"], figures["job_ms"],
      100 * figures["error"]);
  return figures;
}

Figures measure_corrected(Stream& stream, const SpinShape& shape, double budget_ms) {
  const SimulatedSpin spin(shape);
  sched::Scheduler scheduler({stream.device()});
  tomo::Result result;
  Figures figures{{"job_ms", median_of(budget_ms, [&] {
                     result = reconstruct_volume(scheduler, spin.problem, spin.options);
                   })}};
  figures["error"] = spin.error(result.volume.grid, result.volume.values.data());
  fmt::print("the whole job {:.1f}; off by {:.2f}% of water\n", figures["job_ms"], 100 * figures["error"]);
  return figures;
}

/// The device has kept up, as it does with any detector, so the last view comes alone.
Figures measure_streamed(Stream& stream, const SpinShape& shape, double /*budget_ms*/) {
  const SimulatedSpin spin(shape);
  sched::Scheduler scheduler({stream.device()});
  GrowingVolume volume(scheduler, spin.problem.geometry, shape.matrix, spin.options);
  const std::vector<const float*> views(shape.views, spin.transmission.data());
  volume.add(std::span(views).first(shape.views - 1));
  const Stopwatch watch;
  volume.add(std::span(views).last(1));
  const double view_ms = watch.elapsed_ms();
  const tomo::Result result = volume.finish();
  const Figures figures{{"view_ms", view_ms},
                        {"after_last_view_ms", watch.elapsed_ms()},
                        {"error", spin.error(result.volume.grid, result.volume.values.data())}};
  fmt::print("a view alone {:.1f}; the volume {:.1f} after the last; off by {:.2f}% of water\n", view_ms,
             figures.at("after_last_view_ms"), 100 * figures.at("error"));
  return figures;
}

void bench_tomo(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  const int shrink = stream.device().is_gpu() ? 1 : 2;
  const SpinShape spin{
      496 / shrink, {1248 / shrink, 960 / shrink}, {512 / shrink, 512 / shrink, 512 / shrink}};
  const int side = 1024 / (shrink * shrink);
  const SpinShape fastra{side, {side, side / 2}, {side, side, side / 2}, true};
  const auto flawed = [&](bool has_metal, double hardening, double scatter) {
    return SpinShape{spin.views, spin.matrix, spin.size, false, has_metal, hardening, scatter};
  };
  for (const auto& [name, shape, measure] : {std::tuple{"spin", spin, &measure_whole},
                                             {"streamed", spin, &measure_streamed},
                                             {"fastra", fastra, &measure_whole},
                                             {"metal", flawed(true, 0, 0), &measure_corrected},
                                             {"hardening", flawed(false, 0.04, 0), &measure_corrected},
                                             {"scatter", flawed(false, 0, 0.008), &measure_corrected}}) {
    if (!options.wants(name)) continue;
    fmt::print("{:10}{} views of {} x {} into {}\n{:10}", name, shape.views, shape.matrix.width,
               shape.matrix.height, fmt::join(shape.size, " x "), "");
    results.push_back(
        {describe(stream.device()), name, "tomo", measure(stream, shape, options.budget_ms), {}});
    std::fflush(stdout);
  }
}

}  // namespace

Benchmark tomo_benchmark() {
  return {"tomo", {"spin", "streamed", "fastra", "metal", "hardening", "scatter"}, bench_tomo};
}

sched::TaskGraph tomo_load(Stream& stream) {
  const SpinShape shape = stream.device().is_gpu() ? SpinShape{496, {1248, 960}, {512, 512, 512}}
                                                   : SpinShape{124, {312, 240}, {128, 128, 128}};
  const auto spin = std::make_shared<const SimulatedSpin>(shape);
  const auto plan =
      std::make_shared<const tomo::ReconstructionPlan>(spin->problem.geometry, shape.matrix, spin->options);
  const auto volume = std::make_shared<std::vector<float>>(plan->grid.voxels());
  // The graph keeps all three alive through this function.
  const auto voxels = [spin, plan, volume] { return plan->volume_in(*volume); };
  return backprojection_work(*plan, spin->problem, voxels).graph({0, shape.size[2]});
}

// Between them, these scans use the kernels of both types of counts and of every method, orbit and
// correction.
void warm_up_tomo(Stream& stream) {
  constexpr int kViews = 16;
  constexpr Extent kMatrix{32, 32};
  sched::Scheduler scheduler({stream.device()});  // of its own, so that all of the work goes to this device
  const std::vector<float> air(kMatrix.area(), 1);
  tomo::Problem problem{{}, xray::uncalibrated(kMatrix, 1), {}};
  problem.calibration.flats = 1;
  problem.calibration.defects.front() = 1;
  for (int view = 0; view < kViews; ++view)
    problem.geometry.views.push_back(tomo::view_on_circle(360.0 * view / kViews, 500, 1));

  problem.counts.assign(kViews, tomo::share_counts(std::vector<std::uint16_t>(kMatrix.area(), 1), kMatrix));
  reconstruct_volume(scheduler, problem, {.method = tomo::Method::kTomosynthesis, .has_features = true});
  reconstruct_volume(scheduler, problem, {.method = tomo::Method::kSirt, .iterations = 1});

  tomo::Problem helix{{}, problem.calibration, {kViews, tomo::share_counts(air, kMatrix)}};
  for (int index = 0; index < kViews; ++index) {
    ViewGeometry& view =
        helix.geometry.views.emplace_back(tomo::view_on_circle(720.0 * index / kViews, 500, 1));
    view.source.z += index;
    view.detector.z += index;
  }
  reconstruct_volume(scheduler, helix, {});

  SimulatedSpin spin({.views = kViews, .matrix = kMatrix, .size = {8, 8, 8}, .has_metal = true});
  spin.options.corrections = {.reduces_metal = true,
                              .metal_per_mm = 0.06,
                              .hardening = 0.01,
                              .scatter = tomo::Scatter{.uniform = 0.01}};
  reconstruct_volume(scheduler, spin.problem, spin.options);

  GrowingVolume volume(scheduler, problem.geometry, kMatrix, {});
  volume.add(std::vector<const float*>(kViews, air.data()));
  volume.middle_slices();
  volume.finish();
}

}  // namespace tactus::tools
