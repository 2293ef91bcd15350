// tactus bench mri: speed, energy and faithfulness on simulated scans of a heart.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/temporary_team.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/bench/energy_meter.hpp"
#include "tools/bench/mri_cases.hpp"
#include "tools/simulate/movie_quality.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kCycleFrames = 25;  // Times are taken over whole beats.
constexpr int kSettlingFrames = 15;
constexpr int kMovieFrames = kSettlingFrames + 2 * kCycleFrames;

struct BenchCase {
  const char* name;
  const char* protocol;
  mri::PhantomOptions phantom;
};

constexpr BenchCase kCases[] = {
    {"cardiac", "nlinv", {.matrix = 192, .coils = 10, .spokes = 13}},
    {"golden", "nlinv", {.matrix = 256, .coils = 10, .spokes = 21, .turns = 0}},
    {"large", "nlinv", {.matrix = 384, .coils = 12, .spokes = 25}},
    {"cardiac", "nlinv-sharp", {.matrix = 192, .coils = 10, .spokes = 13}},
    {"cardiac", "gridding", {.matrix = 192, .coils = 10, .spokes = 13}},
    {"plain", "nlinv", {.matrix = 192, .coils = 10, .spokes = 13, .plain = true}},
};

struct SimulatedMovie {
  explicit SimulatedMovie(const mri::PhantomOptions& options)
      : description(describe_phantom(options)),
        frames(kMovieFrames),
        settled_truth(kMovieFrames - kSettlingFrames) {
    const mri::HeartPhantom phantom(options);
    const cpu::TemporaryTeam team;
#pragma omp parallel for schedule(dynamic)
    for (int index = 0; index < kMovieFrames; ++index) {
      frames[index] = phantom_frame(phantom, index);
      if (index >= kSettlingFrames) settled_truth[index - kSettlingFrames] = phantom.true_image(index);
    }
  }

  const io::Frame& frame(int index) const { return frames[there_and_back(index, kMovieFrames)]; }

  io::ScanDescription description;
  std::vector<io::Frame> frames;
  std::vector<std::vector<float>> settled_truth;
};

struct MovieTrial {
  void run_frame(int index, protocols::Scan& scan, protocols::FrameSlot& slot) const {
    scan.submit(movie.frame(index), slot);
    slot.done->wait();
  }

  const SimulatedMovie& movie;
  protocols::Protocol protocol;
};

void measure_quality_and_latency(Stream& stream, const MovieTrial& trial, double budget_ms,
                                 BenchResult& result) {
  protocols::Scan scan(stream, trial.protocol, trial.movie.description);
  protocols::FrameSlot slot;
  std::vector<std::vector<float>> images;
  for (int index = 0; index < kMovieFrames; ++index) {
    trial.run_frame(index, scan, slot);
    if (index >= kSettlingFrames) images.emplace_back(slot.image.pixels.begin(), slot.image.pixels.end());
  }
  const Latency latency =
      time_each(budget_ms, kCycleFrames, [&](int i) { trial.run_frame(kMovieFrames + i, scan, slot); });
  const MovieQuality quality =
      judge_movie(images, trial.movie.settled_truth, trial.movie.description.matrix_x);
  result.figures = {{"error", quality.error},
                    {"moving_error", quality.moving_error},
                    {"lag_frames", quality.lag_frames},
                    {"motion_share", quality.motion_share},
                    {"latency_median_ms", latency.median_ms},
                    {"latency_p99_ms", latency.p99_ms}};
}

/// This takes a scan of its own, since reading the clock between steps costs a little time.
void measure_steps(Stream& stream, const MovieTrial& trial, BenchResult& result) {
  protocols::Scan scan(stream, trial.protocol, trial.movie.description, protocols::Timing::kEachStep);
  protocols::FrameSlot slot;
  std::vector<StepTime> cold_steps;
  for (int index = 0; index <= kCycleFrames; ++index) {
    trial.run_frame(index, scan, slot);
    add_step_times(slot, index == 0 ? cold_steps : result.steps);
  }
  for (const StepTime& step : cold_steps) result.figures["cold_frame_ms"] += step.total_ms;
}

/// The frames go through the scheduler, as they do in replay.
void measure_back_to_back(const Device& device, const MovieTrial& trial, double budget_ms,
                          BenchResult& result) {
  const GpuMonitor monitor;
  Stopwatch watch;
  int delivered = 0;
  double first_ms = 0;
  double last_ms = 0;
  const auto count = [&](const protocols::FrameSlot& /*image*/, const sched::FrameEnd& /*end*/) {
    last_ms = watch.elapsed_ms();
    if (++delivered == kSettlingFrames) first_ms = last_ms;
  };
  sched::Scheduler scheduler({device});
  protocols::LiveScan scan(scheduler, unpaced(trial.protocol), trial.movie.description, {count});
  scan.next_frame() = trial.movie.frame(0);
  scan.warm_up();
  const EnergyMeter energy(monitor, uuid_of(device));
  if (energy.has_counter()) budget_ms = std::max(budget_ms, EnergyMeter::kShortestRunMs);
  watch = {};
  for (int index = 0; index == 0 || index % kCycleFrames != 0 || watch.elapsed_ms() < budget_ms; ++index) {
    scan.next_frame() = trial.movie.frame(index);
    scan.push(sched::Clock::now());
  }
  scan.finish();
  result.figures["energy_per_frame_mj"] = energy.used_mj().value_or(NAN) / delivered;
  result.figures["ms_per_frame"] = (last_ms - first_ms) / (delivered - kSettlingFrames);
}

BenchResult measure_case(Stream& stream, const BenchCase& bench_case, const SimulatedMovie& movie,
                         double budget_ms) {
  const MovieTrial trial{movie, protocols::load_protocol(bench_case.protocol)};
  BenchResult result{describe(stream.device()), bench_case.name, bench_case.protocol};
  {
    const cpu::TemporaryTeam team;
    measure_quality_and_latency(stream, trial, budget_ms, result);
    measure_steps(stream, trial, result);
  }
  measure_back_to_back(stream.device(), trial, budget_ms, result);
  return result;
}

void print_case(const BenchResult& result) {
  const auto& figures = result.figures;
  fmt::print("{:9}{:13}{:10.3f}{:10.3f}{:10.3f}{:10.2f}{:8.3f}{:8.3f}{:7.2f}{:8.2f}{:>12}\n", result.name,
             result.protocol, figures.at("ms_per_frame"), figures.at("latency_median_ms"),
             figures.at("latency_p99_ms"), figures.at("cold_frame_ms"), figures.at("error"),
             figures.at("moving_error"), figures.at("lag_frames"), figures.at("motion_share"),
             energy_text(figures.at("energy_per_frame_mj")));
  print_steps(result.steps);
}

void bench_hearts(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  if (std::ranges::none_of(kCases, [&](const BenchCase& one) { return options.wants(one.name); })) return;
  fmt::print("{:9}{:13}{:>10}{:>10}{:>10}{:>10}{:>8}{:>8}{:>7}{:>8}{:>12}\n", "case", "protocol", "per frame",
             "latency", "99%", "cold", "error", "moving", "lag", "motion", "mJ a frame");
  std::map<std::string, SimulatedMovie> movies;  // A case's protocols share one.
  for (const BenchCase& bench_case : kCases) {
    if (!options.wants(bench_case.name)) continue;
    const SimulatedMovie& movie = movies.try_emplace(bench_case.name, bench_case.phantom).first->second;
    print_case(results.emplace_back(measure_case(stream, bench_case, movie, options.budget_ms)));
  }
}

void bench_mri(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  bench_hearts(stream, options, results);
  bench_mri_methods(stream.device(), options, results);
}

}  // namespace

Benchmark mri_benchmark() {
  Benchmark benchmark{"mri", {"cardiac", "golden", "large", "plain"}, bench_mri};
  for (const std::string& name : mri_method_cases()) benchmark.cases.push_back(name);
  return benchmark;
}

}  // namespace tactus::tools
