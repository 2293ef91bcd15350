// tactus bench fluoro: the whole chain one frame at a time, beside the unfused chain and the copies alone.
#include <fmt/core.h>

#include <random>

#include "recon/xray/windowing.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/bench/fluoro_run.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/simulate/simulated_carm.hpp"

namespace tactus::tools {
namespace {

constexpr int kCycle = FluoroLoop::kFrames;

double median_frame_ms(double budget_ms, const std::function<void(int)>& work) {
  return time_each(budget_ms, kCycle, work).median_ms;
}

double copies_ms(Stream& stream, int pixels, double budget_ms) {
  const HostBuffer<std::uint16_t> counts(stream, pixels);
  const Buffer<std::uint16_t> on_device(stream, pixels);
  const HostBuffer<std::uint16_t> greys(stream, pixels);
  return median_frame_ms(budget_ms, [&](int /*index*/) {
    stream.copy(on_device.data(), counts.data(), counts.bytes());
    stream.copy(greys.data(), on_device.data(), greys.bytes());
    stream.synchronize();
  });
}

/// Times a histogram of every pixel. The pixels lie at random within so many octaves.
double histogram_ms(Stream& stream, int side, float range_octaves, double budget_ms) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> share;
  std::vector<float> pixels(side * side);
  for (float& pixel : pixels) pixel = std::exp2(-range_octaves * share(random));
  const Buffer<float> image(stream, pixels);
  FrameState state{};
  state.level = 1;
  const Buffer<FrameState> frame(stream, std::vector{state});
  xray::WindowOptions options;
  options.samples_per_side = side;
  const xray::Windowing windowing(stream, {image.data(), {side, side}}, frame.data(), options);
  const auto recording = stream.record([&] { windowing.run(); });
  return median_frame_ms(budget_ms, [&](int /*index*/) {
    recording->replay();
    stream.synchronize();
  });
}

/// This takes a scan of its own, since reading the clock between steps costs a little time.
std::vector<StepTime> time_steps(Stream& stream, const FluoroLoop& loop, const std::string& protocol) {
  FluoroRun run(stream, loop, configured_protocol(protocol, {}), protocols::Timing::kEachStep);
  std::vector<StepTime> steps;
  for (int index = 0; index < 4 * kCycle; ++index) add_step_times(run.from_slot(index), steps);
  return steps;
}

struct FluoroCase {
  const char* name;
  const char* protocol;
  int side;
};
constexpr FluoroCase kFluoroCases[] = {
    {"1024", "fluoro", 1024}, {"3072", "fluoro", 3072}, {"dsa", "dsa", 1024}, {"roadmap", "roadmap", 1024}};

BenchResult measure_frames(Stream& stream, const FluoroCase& chosen, double budget_ms) {
  const int side = chosen.side;
  const FluoroLoop loop(side);
  BenchResult result{
      describe(stream.device()), chosen.name, chosen.protocol, {}, time_steps(stream, loop, chosen.protocol)};
  FluoroRun fused(stream, loop, configured_protocol(chosen.protocol, {{"overrun", "drop"}}));
  FluoroRun unfused(stream, loop, configured_protocol(chosen.protocol, {{"fuse", "false"}}));
  const Latency latency = time_each(budget_ms, kCycle, [&](int index) { fused.from_slot(index); });
  result.figures = {
      {"latency_median_ms", latency.median_ms},
      {"latency_p99_ms", latency.p99_ms},
      {"cut_ms", median_frame_ms(budget_ms, [&](int index) { fused.from_slot(index, sched::Effort::kCut); })},
      {"unfused_ms", median_frame_ms(budget_ms, [&](int index) { unfused.from_slot(index); })},
      {"copies_ms", copies_ms(stream, side * side, budget_ms)},
      {"pageable_ms", median_frame_ms(budget_ms, [&](int index) { fused.from_ordinary_memory(index); })},
      {"histogram_of_flat_ms", histogram_ms(stream, side, 0, budget_ms / 4)},
      {"histogram_of_noise_ms", histogram_ms(stream, side, 16, budget_ms / 4)}};
  return result;
}

void bench_fluoro(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  fmt::print("{:8}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}   histogram of every pixel: flat, noise\n", "case",
             "latency", "99%", "cut", "unfused", "copies", "pageable");
  for (const FluoroCase& chosen : kFluoroCases) {
    if (!options.wants(chosen.name)) continue;
    const BenchResult& result = results.emplace_back(measure_frames(stream, chosen, options.budget_ms));
    fmt::print("{:8}", result.name);
    for (const char* figure : {"latency_median_ms", "latency_p99_ms", "cut_ms", "unfused_ms", "copies_ms",
                               "pageable_ms", "histogram_of_flat_ms", "histogram_of_noise_ms"}) {
      fmt::print("{:10.3f}", result.figures.at(figure));
    }
    fmt::print("\n");
    print_steps(result.steps);
  }
}

}  // namespace

FluoroLoop::FluoroLoop(int side) {
  SimulatedCarm carm({.matrix = {side, side}}, kFrames);
  description = carm.description();
  for (int index = 0; index < carm.calibration_frames(); ++index) darks_and_flats.emplace_back(carm.next());
  for (int index = 0; index < kFrames; ++index) images.emplace_back(carm.next());
}

FluoroRun::FluoroRun(Stream& stream, const FluoroLoop& loop, const protocols::Protocol& protocol,
                     protocols::Timing timing)
    : loop_(loop), scan_(stream, protocol, loop.description, timing) {
  for (const io::Frame& frame : loop.darks_and_flats) scan_.submit(frame, slots_[0]);
  for (int index = 0; index < kCycle; ++index) from_ordinary_memory(index);
}

const protocols::FrameSlot& FluoroRun::from_slot(int index, sched::Effort effort) {
  protocols::FrameSlot& slot = slots_[index % kCycle];
  scan_.start(slot, effort);
  slot.done->wait();
  return slot;
}

const protocols::FrameSlot& FluoroRun::from_ordinary_memory(int index) {
  protocols::FrameSlot& slot = slots_[index % kCycle];
  scan_.submit(loop_.images[index % kCycle], slot);
  slot.done->wait();
  return slot;
}

Benchmark fluoro_benchmark() { return {"fluoro", {"1024", "3072", "dsa", "roadmap"}, bench_fluoro}; }

}  // namespace tactus::tools
