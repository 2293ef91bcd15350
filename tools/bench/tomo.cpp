// tactus bench tomo: a C-arm's spin, whole and streamed, and a stack of parallel slices.
#include <fmt/format.h>

#include <numeric>

#include "kernels/buffer.hpp"
#include "protocols/jobs/tomo_job.hpp"
#include "recon/tomo/backprojector.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/simulate/simulated_spin.hpp"

namespace tactus::tools {
namespace {

using Figures = std::map<std::string, double>;

double median_of(double budget_ms, const std::function<void()>& work) {
  return time_each(budget_ms, 1, [&](int /*index*/) { work(); }).median_ms;
}

/// Of all views, which are filtered already.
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
  figures["job_ms"] = median_of(
      budget_ms, [&] { result = protocols::reconstruct_volume(scheduler, spin.problem, spin.options); });
  figures["pageable_job_ms"] = figures["job_ms"];  // scripts may read either
  figures["error"] = spin.error(result.volume.grid, result.volume.values.data());
  fmt::print(
      "backprojection {:.1f}, or {:.3g} G updates a second; the whole job {:.1f}; off by {:.2f}% of water\n",
      figures["backprojection_ms"], figures["giga_updates_per_second"], figures["job_ms"],
      100 * figures["error"]);
  return figures;
}

/// The device has kept up, as it does with any detector, so the last view comes alone.
Figures measure_streamed(Stream& stream, const SpinShape& shape, double /*budget_ms*/) {
  const SimulatedSpin spin(shape);
  sched::Scheduler scheduler({stream.device()});
  protocols::GrowingVolume volume(scheduler, spin.problem.geometry, shape.matrix, spin.options);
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
  for (const auto& [name, shape, measure] : {std::tuple{"spin", spin, &measure_whole},
                                             {"streamed", spin, &measure_streamed},
                                             {"fastra", fastra, &measure_whole}}) {
    if (!options.wants(name)) continue;
    fmt::print("{:10}{} views of {} x {} into {}\n{:10}", name, shape.views, shape.matrix.width,
               shape.matrix.height, fmt::join(shape.size, " x "), "");
    results.push_back(
        {describe(stream.device()), name, "tomo", measure(stream, shape, options.budget_ms), {}});
    std::fflush(stdout);
  }
}

}  // namespace

Benchmark tomo_benchmark() { return {"tomo", {"spin", "streamed", "fastra"}, bench_tomo}; }

}  // namespace tactus::tools
