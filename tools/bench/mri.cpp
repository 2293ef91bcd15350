// tactus bench mri: speed and error on simulated scans of a heart.
#include <fmt/core.h>

#include "kernels/cpu/temporary_team.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kCycleFrames = 25;  // One beat loops without a jump.
constexpr int kSettlingFrames = 10;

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
};

/// Holds one beat of the phantom, which is played in a loop.
struct Beat {
  explicit Beat(const BenchCase& bench_case)
      : phantom(bench_case.phantom),
        description(describe_phantom(bench_case.phantom)),
        protocol(protocols::load_protocol(bench_case.protocol)) {
    for (int index = 0; index < kCycleFrames; ++index) frames.emplace_back(phantom_frame(phantom, index));
  }

  void run_frame(int index, protocols::Scan& scan, protocols::FrameSlot& slot) const {
    scan.submit(frames[index % kCycleFrames], slot);
    slot.done->wait();
  }

  mri::HeartPhantom phantom;
  io::ScanDescription description;
  protocols::Protocol protocol;
  std::vector<io::Frame> frames;
};

void measure_error_and_latency(Stream& stream, const Beat& beat, double budget_ms, BenchResult& result) {
  protocols::Scan scan(stream, beat.protocol, beat.description);
  protocols::FrameSlot slot;
  ImageError error;
  for (int index = 0; index < kCycleFrames; ++index) {
    beat.run_frame(index, scan, slot);
    if (index >= kSettlingFrames) error.add(slot.image.pixels, beat.phantom.true_image(index));
  }
  const Latency latency = time_each(budget_ms, kCycleFrames, [&](int i) { beat.run_frame(i, scan, slot); });
  result.figures = {
      {"error", error.error()}, {"latency_median_ms", latency.median_ms}, {"latency_p99_ms", latency.p99_ms}};
}

/// This takes a scan of its own, since reading the clock between steps costs a little time.
void measure_steps(Stream& stream, const Beat& beat, BenchResult& result) {
  protocols::Scan scan(stream, beat.protocol, beat.description, protocols::Timing::kEachStep);
  protocols::FrameSlot slot;
  std::vector<StepTime> cold_steps;
  for (int index = 0; index <= kCycleFrames; ++index) {
    beat.run_frame(index, scan, slot);
    add_step_times(slot, index == 0 ? cold_steps : result.steps);
  }
  for (const StepTime& step : cold_steps) result.figures["cold_frame_ms"] += step.total_ms;
}

/// The frames go through the scheduler, as they do in replay.
double ms_per_frame(const Device& device, const Beat& beat, double budget_ms) {
  Stopwatch watch;
  int delivered = 0;
  double first_ms = 0;
  double last_ms = 0;
  const auto count = [&](const protocols::FrameSlot& /*image*/, const sched::FrameEnd& /*end*/) {
    last_ms = watch.elapsed_ms();
    if (++delivered == kSettlingFrames) first_ms = last_ms;
  };
  sched::Scheduler scheduler({device});
  protocols::LiveScan scan(scheduler, unpaced(beat.protocol), beat.description, {count});
  scan.next_frame() = beat.frames.front();
  scan.warm_up();
  watch = {};
  do {
    for (const io::Frame& frame : beat.frames) {
      scan.next_frame() = frame;
      scan.push(sched::Clock::now());
    }
  } while (watch.elapsed_ms() < budget_ms);
  scan.finish();
  return (last_ms - first_ms) / (delivered - kSettlingFrames);
}

BenchResult measure_case(Stream& stream, const BenchCase& bench_case, double budget_ms) {
  const Beat beat(bench_case);
  BenchResult result{describe(stream.device()), bench_case.name, bench_case.protocol};
  {
    const cpu::TemporaryTeam team;
    measure_error_and_latency(stream, beat, budget_ms, result);
    measure_steps(stream, beat, result);
  }
  result.figures["ms_per_frame"] = ms_per_frame(stream.device(), beat, budget_ms);
  return result;
}

void print_case(const BenchResult& result) {
  const auto& figures = result.figures;
  fmt::print("{:9}{:13}{:10.3f}{:10.3f}{:10.3f}{:10.2f}{:8.3f}\n", result.name, result.protocol,
             figures.at("ms_per_frame"), figures.at("latency_median_ms"), figures.at("latency_p99_ms"),
             figures.at("cold_frame_ms"), figures.at("error"));
  print_steps(result.steps);
}

void bench_mri(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  fmt::print("{:9}{:13}{:>10}{:>10}{:>10}{:>10}{:>8}\n", "case", "protocol", "per frame", "latency", "99%",
             "cold", "error");
  for (const BenchCase& bench_case : kCases) {
    if (options.wants(bench_case.name))
      print_case(results.emplace_back(measure_case(stream, bench_case, options.budget_ms)));
  }
}

}  // namespace

Benchmark mri_benchmark() { return {"mri", {"cardiac", "golden", "large"}, bench_mri}; }

}  // namespace tactus::tools
