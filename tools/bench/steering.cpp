// tactus bench steering: what it costs to follow a plane that moves.
#include <fmt/core.h>

#include <algorithm>

#include "io/ingest/plane_tracker.hpp"
#include "protocols/scan/scan.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/bench/steered_plane.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kSteeredBeatFrames = 25;
constexpr int kFramesInPlane = 50;

struct SteeringCase {
  const char* name;
  Steering (*at)(int frame);
};

Steering stay_still(int /*frame*/) { return {}; }
/// At 50 frames a second, the plane moves by 25 mm and 10 degrees a second.
Steering drift(int frame) { return {0.5F * frame, 0.2F * frame}; }
Steering alternate(int frame) { return frame % 2 == 0 ? Steering{} : Steering{60, 90}; }
Steering jump(int frame) { return jump_to_plane(frame / kFramesInPlane); }

constexpr SteeringCase kSteeringCases[] = {
    {"still", stay_still}, {"drift", drift}, {"alternate", alternate}, {"jump", jump}};

BenchResult time_steering(Stream& stream, const SteeringCase& steering, int coils, double budget_ms) {
  // Only the plain phantom's beat loops without a jump.
  const mri::PhantomOptions options{.matrix = 192, .coils = coils, .spokes = 13, .plain = true};
  const mri::HeartPhantom phantom(options);
  std::vector<io::KspaceFrame> beat;
  beat.reserve(kSteeredBeatFrames);
  for (int index = 0; index < kSteeredBeatFrames; ++index) beat.push_back(phantom_frame(phantom, index));

  // A live scan has this kind of stream.
  const auto urgent = Stream::open(stream.device(), Urgency::kUrgent);
  protocols::Scan scan(*urgent, protocols::load_protocol("nlinv"), describe_phantom(options));
  protocols::FrameSlot slot;
  io::PlaneTracker planes;
  io::Frame frame;
  const auto time_frame = [&](int index) {
    auto& readouts = std::get<io::KspaceFrame>(frame = beat[index % kSteeredBeatFrames]);
    steer(readouts, steering.at(index));
    const Stopwatch watch;
    readouts.plane = planes.plane_of(readouts.label);
    scan.submit(frame, slot);
    slot.done->wait();
    return watch.elapsed_ms();
  };
  time_frame(0);  // A live scan is set up before its first frame.
  int frames = 0;
  double total_ms = 0;
  double worst_ms = 0;
  while (frames == 0 || total_ms < budget_ms || frames % kFramesInPlane != 0) {
    const double ms = time_frame(++frames);
    total_ms += ms;
    worst_ms = std::max(worst_ms, ms);
  }
  BenchResult result{describe(stream.device()), steering.name, "nlinv"};
  result.figures = {{"channels", coils},
                    {"frames", frames},
                    {"latency_mean_ms", total_ms / frames},
                    {"latency_worst_ms", worst_ms}};
  return result;
}

void bench_steering(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  fmt::print("{:11}{:>9}{:>9}{:>10}{:>10}\n", "plane", "channels", "frames", "latency", "worst");
  for (const int coils : {10, 32}) {
    for (const SteeringCase& steering : kSteeringCases) {
      if (!options.wants(steering.name)) continue;
      const auto& figures =
          results.emplace_back(time_steering(stream, steering, coils, options.budget_ms)).figures;
      fmt::print("{:11}{:9}{:9}{:10.3f}{:10.2f}\n", steering.name, coils, figures.at("frames"),
                 figures.at("latency_mean_ms"), figures.at("latency_worst_ms"));
      std::fflush(stdout);
    }
  }
}

}  // namespace

Benchmark steering_benchmark() {
  return {"steering", {"still", "drift", "alternate", "jump"}, bench_steering};
}

}  // namespace tactus::tools
