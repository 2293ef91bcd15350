// tactus bench mri: speed, energy and error of the methods beyond one magnitude slice.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/formats/npy/format.hpp"
#include "kernels/cpu/temporary_team.hpp"
#include "protocols/stages/user/memory_file.hpp"
#include "tools/bench/energy_meter.hpp"
#include "tools/bench/mri_cases.hpp"
#include "tools/bench/readout_feed.hpp"
#include "tools/simulate/mri/round_part.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kMethodMatrix = 192;
constexpr int kUnjudgedFrames = 15;
constexpr int kTurnFrames = 5;  // Times are taken over whole turns of the readouts.

struct MethodCase {
  std::string name;
  std::string protocol;
  int judged_frames;
  ScanDesign design;
};

std::vector<MethodCase> method_cases() {
  const auto body = [](int spokes) {
    return mri::PhantomOptions{.matrix = kMethodMatrix, .coils = 10, .spokes = spokes};
  };
  return {{"flow", "flow", 50, {body(7), {}, flow_contrast({})}},
          {"thermometry", "thermometry", 35, {body(13), {}, heating_contrast({})}},
          {"multiband", "nlinv", 25, {body(7), {Readouts::kRadial, Slicing::kSimultaneous, 3}}},
          {"spiral", "nlinv", 10, {body(7), {Readouts::kSpiral}, off_resonance_contrast({})}},
          {"stack", "nlinv", 5, {body(13), {Readouts::kRadial, Slicing::kStack, 16}}}};
}

/// A case's readouts and truth, and its protocol with what a user would set.
class MethodTrial {
 public:
  explicit MethodTrial(const MethodCase& method)
      : scanner_(method.design),
        frames_(kUnjudgedFrames + method.judged_frames),
        truth_(frames_.size()),
        protocol_(protocols::load_protocol(method.protocol)) {
#pragma omp parallel for schedule(dynamic)
    for (int index = 0; index < frames(); ++index) {
      frames_[index] = scanner_.frame(index);
      if (index >= kUnjudgedFrames) truth_[index] = scanner_.truth(index);
    }
    if (method.name == "flow") {
      const RoundPart vessel(scanner_.seen(0), 0);
      protocol_.set("vessel", fmt::format("{:.0f},{:.0f}", vessel.x_px, vessel.y_px));
    } else if (method.name == "spiral") {
      const std::string map =
          io::format_npy(true_field_map({}, kMethodMatrix), {kMethodMatrix, kMethodMatrix});
      field_map_ = protocols::memory_file_of(map);
      protocol_.set("field_map", fmt::format("/proc/self/fd/{}", field_map_.get()));
    }
  }

  int frames() const { return static_cast<int>(frames_.size()); }

  std::unique_ptr<ReadoutFeed> start(const Device& device, protocols::Timing timing,
                                     ReadoutFeed::TakeImages take) const {
    auto feed = std::make_unique<ReadoutFeed>(device, protocol_, scanner_.header(), timing, std::move(take));
    feed->push(scanner_.noise_scan());
    return feed;
  }

  std::span<const SimulatedReadout> frame(int index) {
    std::vector<SimulatedReadout>& readouts = frames_[there_and_back(index, frames())];
    scanner_.renumber(readouts, index);
    return readouts;
  }

  /// Returns null for an image that is not judged.
  const TrueImage* truth_of(const io::FrameLabel& label) const {
    const std::vector<TrueImage>& slices = truth_.at(label.repetition);
    return slices.empty() ? nullptr : &slices.at(label.series.slice);
  }

 private:
  SimulatedScanner scanner_;
  std::vector<std::vector<SimulatedReadout>> frames_;
  std::vector<std::vector<TrueImage>> truth_;
  protocols::Protocol protocol_;
  io::Descriptor field_map_;
};

/// No scale is fitted. A velocity or a temperature counts only where its truth is not 0, and a
/// masked pixel counts as 0.
class MethodError {
 public:
  void add(const protocols::FrameResult& result, const TrueImage& truth) {
    for (std::size_t pixel = 0; pixel < truth.pixels.size(); ++pixel) {
      const double expected = truth.pixels[pixel];
      if (expected == 0) continue;
      const float found = result.image.pixels[pixel];
      error_energy_ += std::pow((std::isnan(found) ? 0 : found) - expected, 2);
      truth_energy_ += expected * expected;
    }
    for (const protocols::Measurements& row : protocols::measurements_of(result.further)) {
      const auto flow = std::ranges::find(row.readings, "ml/s", &protocols::Reading::unit);
      if (flow == row.readings.end()) continue;
      constexpr double kPixelCm = kPhantomFieldOfViewMm / 10.0 / kMethodMatrix;
      flow_ml_s_ += flow->value;
      true_flow_ml_s_ += kPixelCm * kPixelCm * std::reduce(truth.pixels.begin(), truth.pixels.end(), 0.0);
    }
  }

  void report(BenchResult& result) const {
    result.figures["error"] = std::sqrt(error_energy_ / truth_energy_);
    if (true_flow_ml_s_ != 0) result.figures["volume_share"] = flow_ml_s_ / true_flow_ml_s_;
  }

 private:
  double error_energy_ = 0;
  double truth_energy_ = 0;
  double flow_ml_s_ = 0;
  double true_flow_ml_s_ = 0;
};

/// This takes a scan of its own, since reading the clock between steps costs a little time.
void measure_error_and_steps(const Device& device, MethodTrial& trial, BenchResult& result) {
  MethodError error;
  const auto feed = trial.start(device, protocols::Timing::kEachStep, [&](const protocols::FrameSlot& slot) {
    if (trial.truth_of(slot.image.label) == nullptr) return;
    add_step_times(slot, result.steps);
    for (int index = 0; index < slot.results(); ++index)
      error.add(slot.result(index), *trial.truth_of(slot.result(index).image.label));
  });
  for (int index = 0; index < trial.frames(); ++index) feed->push(trial.frame(index));
  feed->await();
  error.report(result);
}

/// It counts from a frame's last readout, since the others arrive while the scanner measures. Returns how
/// many frames it has played.
int measure_latency(MethodTrial& trial, ReadoutFeed& feed, double budget_ms, BenchResult& result) {
  std::vector<double> times_ms;
  const Stopwatch total;
  int index = 0;
  for (; times_ms.empty() || index % kTurnFrames != 0 || total.elapsed_ms() < budget_ms; ++index) {
    const std::span<const SimulatedReadout> readouts = trial.frame(index);
    feed.push(readouts.first(readouts.size() - 1));
    const Stopwatch watch;
    feed.push(readouts.last(1));
    feed.await();
    if (index >= kTurnFrames) times_ms.push_back(watch.elapsed_ms());
  }
  std::ranges::sort(times_ms);
  result.figures["latency_median_ms"] = times_ms[times_ms.size() / 2];
  result.figures["latency_p99_ms"] = times_ms[times_ms.size() * 99 / 100];
  return index;
}

void measure_times(const Device& device, MethodTrial& trial, double budget_ms, BenchResult& result) {
  const auto feed = trial.start(device, protocols::Timing::kOff, [](const protocols::FrameSlot& /*slot*/) {});
  const int played = measure_latency(trial, *feed, budget_ms, result);

  const GpuMonitor monitor;
  const EnergyMeter energy(monitor, uuid_of(device));
  if (energy.has_counter()) budget_ms = std::max(budget_ms, EnergyMeter::kShortestRunMs);
  const double earlier_assembly_ms = feed->assembly_ms();
  const Stopwatch watch;
  int frames = 0;
  while (frames == 0 || frames % kTurnFrames != 0 || watch.elapsed_ms() < budget_ms)
    feed->push(trial.frame(played + frames++));
  feed->await();
  result.figures["ms_per_frame"] = watch.elapsed_ms() / frames;
  result.figures["assembly_ms"] = (feed->assembly_ms() - earlier_assembly_ms) / frames;
  result.figures["energy_per_frame_mj"] = energy.used_mj().value_or(NAN) / frames;
}

BenchResult measure_method(const Device& device, const MethodCase& method, double budget_ms) {
  MethodTrial trial = [&] {
    const cpu::TemporaryTeam team;
    return MethodTrial(method);
  }();
  BenchResult result{describe(device), method.name, method.protocol};
  measure_error_and_steps(device, trial, result);
  measure_times(device, trial, budget_ms, result);
  return result;
}

void print_method(const BenchResult& result) {
  const auto& figures = result.figures;
  const auto volume = figures.find("volume_share");
  fmt::print("{:13}{:13}{:10.3f}{:10.3f}{:10.3f}{:10.3f}{:8.3f}{:>8}{:>12}\n", result.name, result.protocol,
             figures.at("ms_per_frame"), figures.at("latency_median_ms"), figures.at("latency_p99_ms"),
             figures.at("assembly_ms"), figures.at("error"),
             volume == figures.end() ? "" : fmt::format("{:.3f}", volume->second),
             energy_text(figures.at("energy_per_frame_mj")));
  print_steps(result.steps);
}

}  // namespace

std::vector<std::string> mri_method_cases() {
  std::vector<std::string> names;
  for (const MethodCase& method : method_cases()) names.push_back(method.name);
  return names;
}

void bench_mri_methods(const Device& device, const BenchOptions& options, std::vector<BenchResult>& results) {
  std::vector<MethodCase> methods = method_cases();
  std::erase_if(methods, [&](const MethodCase& method) { return !options.wants(method.name); });
  if (methods.empty()) return;
  fmt::print("{:13}{:13}{:>10}{:>10}{:>10}{:>10}{:>8}{:>8}{:>12}\n", "case", "protocol", "per frame",
             "latency", "99%", "assembly", "error", "volume", "mJ a frame");
  for (const MethodCase& method : methods)
    print_method(results.emplace_back(measure_method(device, method, options.budget_ms)));
}

}  // namespace tactus::tools
