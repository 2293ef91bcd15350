// A scan's frames preempt a background job on the first GPU, or on the CPU.
#include <algorithm>
#include <iostream>
#include <thread>

#include "kernels/buffer.hpp"
#include "kernels/fill.hpp"
#include "kernels/map.hpp"
#include "kernels/yielding_map.hpp"
#include "sched/scheduler.hpp"

namespace {

using namespace std::chrono_literals;
using namespace tactus;
using namespace tactus::sched;

constexpr int kPixels = 256 * 256;
constexpr int kVoxels = 128 * 128 * 128;
constexpr int kRounds = 1000;

/// Ordinary code, which gives way inside yielding_map.
TaskGraph counting_job(std::vector<float>& counts) {
  const auto count = [&counts](TaskContext& context) {
    Stream& stream = context.stream();
    const Buffer<float> voxels(stream, kVoxels);
    for (int round = 1; round <= kRounds; ++round) {
      yielding_map(stream, kVoxels, Add{1, voxels.data()});
      context.report_progress(1.0 * round / kRounds);
    }
    counts.resize(kVoxels);
    stream.copy_in_gaps(counts.data(), voxels.data(), voxels.bytes());
  };
  TaskGraph graph{.name = "job", .memory_bytes = kVoxels * sizeof(float)};
  graph.add({.name = "count", .run = count, .kind = TaskKind::kYielding});
  return graph;
}

/// Three short tasks, whose streams and events the scheduler chooses.
TaskGraph brightening_frame(const HostBuffer<float>& image, const Buffer<float>& pixels) {
  const auto upload = [&](TaskContext& context) {
    context.stream().copy(pixels.data(), image.data(), image.bytes());
  };
  const auto brighten = [&](TaskContext& context) { map(context.stream(), kPixels, Add{1, pixels.data()}); };
  const auto download = [&](TaskContext& context) {
    context.stream().copy(image.data(), pixels.data(), image.bytes());
  };
  TaskGraph graph{.name = "frame"};
  const int uploaded = graph.add({.name = "upload", .run = upload, .kind = TaskKind::kCopy});
  const int brightened = graph.add({.name = "brighten", .run = brighten}, {uploaded});
  graph.add({.name = "download", .run = download, .kind = TaskKind::kCopy}, {brightened});
  return graph;
}

bool run() {
  const Device device = select_devices("").front();
  const auto stream = Stream::open(device);
  const HostBuffer<float> image(*stream, kPixels);
  const Buffer<float> pixels(*stream, kPixels);
  stream->synchronize();
  std::vector<float> counts;

  Scheduler scheduler({device});  // after all that its tasks use, so that it ends first
  TaskGraph frame = brightening_frame(image, pixels);
  scheduler.warm_up(frame);
  std::fill_n(image.data(), kPixels, 0);
  frame.scan = scheduler.admit(0, {.name = "camera", .period = 10ms, .deadline = 8ms, .cost = 2ms});

  const Job job = scheduler.submit(counting_job(counts));
  int frames = 0;
  int late_frames = 0;
  for (Time due = Clock::now(); !job.wait_for(0s); due += 10ms, ++frames) {
    std::this_thread::sleep_until(due);
    const Job issued = scheduler.issue(frame);
    issued.get();
    if (issued.status().lateness > 0s) ++late_frames;
  }
  job.get();

  std::cout << describe(device) << ": " << frames << " frames, " << late_frames
            << " late; the job was preempted " << job.status().preemptions << " times\n";
  return std::count(image.data(), image.data() + kPixels, frames) == kPixels &&
         std::count(counts.begin(), counts.end(), kRounds) == kVoxels;
}

}  // namespace

int main() {
  try {
    if (run()) return 0;
    std::cerr << "the results are wrong\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}
