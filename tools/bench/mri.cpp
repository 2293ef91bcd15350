// tactus bench mri: speed and error on simulated scans of a heart.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/cpu/temporary_team.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kCycleFrames = 25;  // one beat, which loops without a jump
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

class MriBench {
 public:
  MriBench(Stream& stream, const BenchCase& bench_case, double budget_ms)
      : stream_(stream),
        phantom_(bench_case.phantom),
        description_(describe_phantom(bench_case.phantom)),
        protocol_(protocols::load_protocol(bench_case.protocol)),
        budget_ms_(budget_ms) {
    result_.device = describe(stream.device());
    result_.name = bench_case.name;
    result_.protocol = bench_case.protocol;
    for (int index = 0; index < kCycleFrames; ++index) frames_.emplace_back(phantom_frame(phantom_, index));
  }

  BenchResult run() {
    {
      const cpu::TemporaryTeam team;
      protocols::Scan scan(stream_, protocol_, description_);
      measure_error(scan);
      measure_latency(scan);
      measure_steps();
    }
    measure_throughput();
    return result_;
  }

 private:
  void run_one(protocols::Scan& scan, int index) {
    scan.submit(frames_[index % kCycleFrames], slot_);
    slot_.done->wait();
  }

  bool continues(const Stopwatch& watch, std::size_t frames) const {
    return watch.elapsed_ms() < budget_ms_ || frames % kCycleFrames != 0 || frames == 0;
  }

  void measure_error(protocols::Scan& scan) {
    ImageError error;
    for (int index = 0; index < kCycleFrames; ++index) {
      run_one(scan, index);
      if (index >= kSettlingFrames) error.add(slot_.image.pixels, phantom_.true_image(index));
    }
    result_.figures["error"] = error.error();
  }

  void measure_latency(protocols::Scan& scan) {
    const Latency latency = time_each(budget_ms_, kCycleFrames, [&](int index) { run_one(scan, index); });
    result_.figures["latency_median_ms"] = latency.median_ms;
    result_.figures["latency_p99_ms"] = latency.p99_ms;
  }

  /// Through the scheduler, as in replay.
  void measure_throughput() {
    Stopwatch watch;
    int delivered = 0;
    double first_ms = 0;
    double last_ms = 0;
    const auto count = [&](const protocols::FrameSlot& /*image*/, const sched::FrameEnd& /*end*/) {
      last_ms = watch.elapsed_ms();
      if (++delivered == kSettlingFrames) first_ms = last_ms;
    };
    sched::Scheduler scheduler({stream_.device()});
    protocols::LiveScan scan(scheduler, unpaced(protocol_), description_, {count});
    scan.next_frame() = frames_.front();
    scan.warm_up();
    watch = {};
    for (std::size_t frame = 0; continues(watch, frame); ++frame) {
      scan.next_frame() = frames_[frame % kCycleFrames];
      scan.push(sched::Clock::now());
    }
    scan.finish();
    result_.figures["ms_per_frame"] = (last_ms - first_ms) / (delivered - kSettlingFrames);
  }

  /// On a scan of its own, since reading the clock between steps costs a little time.
  void measure_steps() {
    protocols::Scan scan(stream_, protocol_, description_, protocols::Timing::kEachStep);
    slot_ = {};
    run_one(scan, 0);
    const std::uint64_t* stamps_ns = slot_.stamps_ns.data();
    result_.figures["cold_frame_ms"] =
        1e-6 * static_cast<double>(stamps_ns[slot_.step_names->size()] - stamps_ns[0]);
    for (int index = 1; index <= kCycleFrames; ++index) {
      run_one(scan, index);
      add_step_times(slot_, result_.steps);
    }
  }

  Stream& stream_;
  mri::HeartPhantom phantom_;
  io::ScanDescription description_;
  protocols::Protocol protocol_;
  double budget_ms_;
  std::vector<io::Frame> frames_;
  protocols::FrameSlot slot_;
  BenchResult result_;
};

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
      print_case(results.emplace_back(MriBench(stream, bench_case, options.budget_ms).run()));
  }
}

}  // namespace

Benchmark mri_benchmark() { return {"mri", {"cardiac", "golden", "large"}, bench_mri}; }

}  // namespace tactus::tools
