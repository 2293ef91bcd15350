// tactus bench overlay: the time of a frame with its overlay, and how the pose keeps up beside a live scan.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "io/volume/volume_file.hpp"
#include "protocols/scan/live_scan.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/jobs/job_kind.hpp"
#include "tools/outputs/hidden_folder.hpp"
#include "tools/simulate/moving_head.hpp"

namespace tactus::tools {
namespace {

/// One cycle of the head's motion, to be played in a loop, and its CT in a file.
struct HeadLoop {
  HeadLoop(bool is_gpu, int planes)
      : options{.side = is_gpu ? 1024 : 256,
                .planes = planes,
                .photons = is_gpu ? 1000.0 : 4000.0,
                .cycle = 240 / planes,
                .frame_time_ms = planes * (is_gpu ? 1000.0 / 60 : 1000.0 / 15)},
        head(options),
        frames(options.cycle * planes) {
    io::write_metaimage(ct, MovingHead::ct_hu(is_gpu ? 256 : 128));
#pragma omp parallel for schedule(dynamic)
    for (int index = 0; index < static_cast<int>(frames.size()); ++index) frames[index] = head.frame(index);
  }

  protocols::Protocol protocol(const char* vessels) const {
    return configured_protocol("overlay", {{"volume", ct.string()}, {"vessels", vessels}});
  }

  MovingHeadOptions options;
  MovingHead head;
  std::vector<io::Frame> frames;
  HiddenFolder folder{std::filesystem::temp_directory_path(), "the simulated CT"};
  std::filesystem::path ct = folder.path() / "ct.mha";
};

/// The frames start from page-locked slots. The tracker has found its pose, and rests.
Latency time_overlay_frames(Stream& stream, const HeadLoop& loop, const char* vessels, double budget_ms,
                            std::vector<StepTime>* steps = nullptr) {
  constexpr int kSlots = 4;
  protocols::Scan scan(stream, loop.protocol(vessels), loop.head.description(),
                       steps != nullptr ? protocols::Timing::kEachStep : protocols::Timing::kOff);
  std::array<protocols::FrameSlot, kSlots> slots;
  for (int index = 0; index < kSlots; ++index) {
    scan.submit(loop.frames[index], slots[index]);
    slots[index].await();
  }
  return time_each(budget_ms, kSlots, [&](int index) {
    scan.start(slots[index % kSlots]);
    slots[index % kSlots].await();
    if (steps != nullptr) add_step_times(slots[index % kSlots], *steps);
  });
}

BenchResult measure_overlay_frames(Stream& stream, const HeadLoop& loop, double budget_ms) {
  BenchResult result{describe(stream.device()), "frame", "overlay"};
  const Latency latency = time_overlay_frames(stream, loop, MovingHead::kVesselsHu, budget_ms);
  time_overlay_frames(stream, loop, MovingHead::kVesselsHu, budget_ms / 10, &result.steps);
  result.figures = {{"latency_median_ms", latency.median_ms},
                    {"latency_p99_ms", latency.p99_ms},
                    {"with_bones_ms", time_overlay_frames(stream, loop, "auto", budget_ms).median_ms}};
  return result;
}

struct TrackedImage {
  int frame;
  io::OverlayPose pose;
  bool is_late;
  double latency_ms;
};

/// Returns the images from the first with a pose on, and counts the frames that were dropped after that.
std::vector<TrackedImage> play_live(const Device& device, const HeadLoop& loop, int wanted, int& dropped,
                                    double& search_ms) {
  constexpr auto kLongestSearch = std::chrono::seconds(60);
  const double period_ms = *loop.head.description().detector->frame_time_ms;
  sched::Scheduler scheduler({device});
  warm_up_jobs(scheduler);
  protocols::Protocol protocol = loop.protocol(MovingHead::kVesselsHu);
  protocol.set("overrun", "drop");
  std::vector<TrackedImage> images;
  std::atomic<bool> has_pose = false;
  const auto take_image = [&](const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
    if (slot.image.label.pose->trust == io::PoseTrust::kSearching) return;
    has_pose = true;
    images.push_back({static_cast<int>(end.number), *slot.image.label.pose,
                      end.outcome == sched::Outcome::kLate, sched::to_ms(end.completion - end.arrival)});
  };
  protocols::LiveScan scan(
      scheduler, protocol, loop.head.description(),
      {take_image, [&](const sched::FrameEnd& /*end*/) { dropped += has_pose ? 1 : 0; }});
  scan.next_frame() = loop.frames.front();
  scan.warm_up();
  const sched::Time began = sched::Clock::now();
  for (int index = 0, counted = 0; counted < wanted; ++index, counted += has_pose ? 1 : 0) {
    scan.next_frame() = loop.frames[index % loop.frames.size()];
    std::get<io::DetectorFrame>(scan.next_frame()).label.time_ms = index * period_ms;
    const sched::Time arrival = began + sched::from_ms(index * period_ms);
    std::this_thread::sleep_until(arrival);
    scan.push(arrival);
    if (!has_pose) search_ms = index * period_ms;
    if (!has_pose && arrival - began > kLongestSearch) throw Error("the head's pose was not found");
  }
  scan.finish();
  return images;
}

double quantile_of(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? NAN
                        : values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

BenchResult measure_tracking(const Device& device, const HeadLoop& loop, const std::string& name,
                             double budget_ms) {
  constexpr double kBudgets = 5;
  const double period_ms = *loop.head.description().detector->frame_time_ms;
  const int wanted = std::max(static_cast<int>(kBudgets * budget_ms / period_ms), 2);
  int dropped = 0;
  double search_ms = 0;
  const std::vector<TrackedImage> images = play_live(device, loop, wanted, dropped, search_ms);
  std::vector<double> errors_mm;
  std::vector<double> drawn_errors_mm;
  std::vector<double> ages_ms;
  std::vector<double> latencies_ms;
  double renewals = 0;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const auto& [frame, pose, is_late, latency_ms] = images[index];
    latencies_ms.push_back(latency_ms);
    if (pose.trust != io::PoseTrust::kTrusted) continue;
    Transform found{};
    for (int entry = 0; entry < 12; ++entry) found[entry / 4][entry % 4] = pose.matrix[entry];
    renewals += index > 0 && pose.matrix != images[index - 1].pose.matrix ? 1 : 0;
    ages_ms.push_back(pose.age_ms);
    errors_mm.push_back(
        loop.head.error_mm(found, frame - static_cast<int>(std::lround(pose.age_ms / period_ms))));
    drawn_errors_mm.push_back(loop.head.error_mm(found, frame));
  }
  const auto count = static_cast<double>(images.size());
  return {describe(device),
          name,
          "overlay",
          {{"frames_per_s", 1000 / period_ms},
           {"frames", count + dropped},
           {"late", std::ranges::count(images, true, &TrackedImage::is_late)},
           {"dropped", dropped},
           {"latency_p99_ms", quantile_of(latencies_ms, 0.99)},
           {"first_pose_ms", search_ms},
           {"renewals_per_s", 1000 * renewals / ((count + dropped) * period_ms)},
           {"trusted_share", static_cast<double>(ages_ms.size()) / count},
           {"age_median_ms", quantile_of(ages_ms, 0.5)},
           {"error_median_mm", quantile_of(errors_mm, 0.5)},
           {"error_max_mm", quantile_of(errors_mm, 1)},
           {"drawn_error_median_mm", quantile_of(drawn_errors_mm, 0.5)}}};
}

void bench_overlay(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  const auto keep = [&](const BenchResult& result, int side) {
    fmt::print("{}, {} x {}\n", result.name, side, side);
    for (const auto& [figure, value] : result.figures) fmt::print("  {:24}{:10.3f}\n", figure, value);
    if (!result.steps.empty()) print_steps(result.steps);
    results.push_back(result);
  };
  for (const int planes : {1, 2}) {
    const std::string name = planes == 1 ? "one-plane" : "two-planes";
    const bool times_frames = planes == 1 && options.wants("frame");
    if (!times_frames && !options.wants(name)) continue;
    const HeadLoop loop(stream.device().is_gpu(), planes);
    if (times_frames) keep(measure_overlay_frames(stream, loop, options.budget_ms), loop.options.side);
    if (options.wants(name))
      keep(measure_tracking(stream.device(), loop, name, options.budget_ms), loop.options.side);
  }
}

}  // namespace

Benchmark overlay_benchmark() { return {"overlay", {"frame", "one-plane", "two-planes"}, bench_overlay}; }

}  // namespace tactus::tools
