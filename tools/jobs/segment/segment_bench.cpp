// `segment` on a noisy body with two strokes of seeds: the warm-up, the load of `bench preempt`, and
// `bench segment`, which times a whole job with the default settings.
#include <fmt/format.h>

#include "recon/analysis/seeded_phantom.hpp"
#include "tools/jobs/segment/segment.hpp"

namespace tactus::tools {
namespace {

std::map<std::string, double> measure_segmentation(const Device& device, const std::array<int, 3>& size,
                                                   double budget_ms) {
  const walker::SeededPhantom phantom(size);
  sched::Scheduler scheduler({device});
  walker::Result result;
  const Latency job = time_each(budget_ms, 1, [&](int /*index*/) {
    result = segment_image(scheduler, {phantom.image, phantom.seeds}, {});
  });
  const double wrong_share = phantom.wrong_share(result.labels.values);
  fmt::print("{:.1f}, in {} iterations to a residual of {:.1g}; {:.4f}% of the labels are wrong\n",
             job.median_ms, result.iterations, result.residual, 100 * wrong_share);
  return {{"job_ms", job.median_ms},
          {"iterations", result.iterations},
          {"residual", result.residual},
          {"error", wrong_share}};
}

void bench_segment(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  const int large = stream.device().is_gpu() ? 256 : 160;
  for (const auto& [name, size] : {std::pair{"volume", std::array{128, 128, 128}},
                                   {"large", {large, large, large}},
                                   {"image", {1024, 1024, 1}}}) {
    if (!options.wants(name)) continue;
    fmt::print("{:8}{:17}", name, fmt::format("{} x {} x {}", size[0], size[1], size[2]));
    results.push_back({describe(stream.device()),
                       name,
                       "segment",
                       measure_segmentation(stream.device(), size, options.budget_ms),
                       {}});
    std::fflush(stdout);
  }
}

}  // namespace

Benchmark segment_benchmark() { return {"segment", {"volume", "large", "image"}, bench_segment}; }

sched::TaskGraph segment_load(Stream& stream) {
  const int side = stream.device().is_gpu() ? 128 : 64;
  const auto phantom = std::make_shared<const walker::SeededPhantom>(std::array{side, side, side});
  return segmentation_job({phantom->image, phantom->seeds}, {},
                          [phantom](const walker::Result& /*labels*/) {});
}

void warm_up_segment(Stream& stream) {
  const walker::SeededPhantom phantom({16, 16, 16});
  walker::segment(stream, walker::Problem(phantom.image, phantom.seeds));
}

}  // namespace tactus::tools
