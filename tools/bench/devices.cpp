// tactus bench devices: split frames beside the cost model, and a group of one beside a plain stream.
#include <fmt/core.h>

#include "kernels/segmented/blas_kernels.hpp"
#include "kernels/segmented/collectives.hpp"
#include "kernels/segmented/libraries.hpp"
#include "kernels/segmented/link_costs.hpp"
#include "tools/bench/benchmark.hpp"
#include "tools/simulate/workloads.hpp"

namespace tactus::tools {
namespace {

using protocols::Workload;

/// A single device is named this often.
constexpr int kRepeats = 4;

Workload workload_of(const std::string& name) {
  if (name == "1024" || name == "3072")
    return carm_workload(protocols::load_protocol("fluoro"), std::stoi(name));
  return heart_workload(protocols::load_protocol("nlinv"),
                        name == "large" ? mri::PhantomOptions{.matrix = 384, .coils = 12, .spokes = 25}
                                        : mri::PhantomOptions{});
}

/// Returns the median ratio of two recordings' times, taken in turns.
double ratio_of(Stream& stream, Recording& one, Recording& other, double budget_ms) {
  const auto time_ms = [&](Recording& recording) {
    return median_ms(3, [&] {
      recording.replay();
      stream.synchronize();
    });
  };
  std::vector<double> ratios;
  for (const Stopwatch watch; ratios.size() < 3 || watch.elapsed_ms() < budget_ms;) {
    const double one_ms = time_ms(one);
    ratios.push_back(one_ms / time_ms(other));
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

/// This is MGPU's benchmark: 12 complex matrices go through an FFT and back, a·x + y, and a dot product. Both
/// ways work on the same memory.
BenchResult group_of_one(Stream& stream, double budget_ms) {
  constexpr Extent kImage{256, 256};
  constexpr int kBatch = 12;
  DeviceGroup group(stream);
  const Segmented<Complex> x(group, Split::blocks(kBatch * kImage.area(), kImage.area()));
  const Segmented<Complex> y(group, x.split());
  const Segmented<Complex> product(group, Split::cloned(1));
  SegmentedFft segmented_fft(group, x.split(), kImage);
  const auto segmented = group.record([&] {
    segmented_fft.transform(x, FftSign::kForward);
    segmented_fft.transform(x, FftSign::kInverse);
    axpy({1, 0}, x, y);
    dot(x, y, product);
  });
  const std::unique_ptr<Fft> plain_fft = stream.plan_fft(kImage.width, kImage.height, kBatch);
  const auto plain = stream.record([&] {
    plain_fft->transform(x[0], FftSign::kForward);
    plain_fft->transform(x[0], FftSign::kInverse);
    map(stream, x.size(), Axpy{{1, 0}, x[0], y[0]});
    reduce(stream, x.size(), Dot{x[0], y[0], product[0]});
  });
  const double overhead = ratio_of(stream, *segmented, *plain, budget_ms) - 1;
  fmt::print("A group of one takes {:+.1f}% beside a plain stream\n", 100 * overhead);
  return {describe(stream.device()), "one", "", {{"overhead", overhead}}};
}

void time_splits(const std::string& name, const std::vector<Device>& devices, double budget_ms,
                 std::vector<BenchResult>& results) {
  const Workload workload = workload_of(name);
  const auto measure_ms = [&](const std::vector<Device>& members, Links links, int runs) {
    return measure_latency_ms(workload, std::make_shared<DeviceGroup>(members, links, Urgency::kUrgent),
                              runs);
  };
  const int runs =
      static_cast<int>(std::clamp(0.1 * budget_ms / measure_ms({devices[0]}, Links::kBest, 1), 3.0, 1e3));
  const double alone_ms = measure_ms({devices[0]}, Links::kBest, runs);
  fmt::print("{:9}{:8}{:9}{:10.3f}\n", name, 1, "", alone_ms);
  const auto add_result = [&](std::map<std::string, double> figures) {
    results.push_back({describe(devices[0]), name, workload.protocol.name, std::move(figures)});
  };
  add_result({{"split", 1}, {"measured_ms", alone_ms}});

  for (int split = 2; split <= std::ssize(devices); ++split) {
    const std::vector<Device> members(devices.begin(), devices.begin() + split);
    const protocols::Share share = measure_first_share(workload, members, runs);
    for (const Links links : {Links::kBest, Links::kStaged}) {
      DeviceGroup group(members, links, Urgency::kUrgent);
      const double predicted_ms = share.ms + measure_links(group).ms_for(share.traffic);
      const double measured_ms = measure_ms(members, links, runs);
      fmt::print("{:9}{:8}{:>9}{:10.3f}{:10.2f}{:10.3f}{:11.3f}{:+7.0f}%\n", name, split,
                 group.are_all_peers() ? "peer" : "staged", measured_ms, alone_ms / measured_ms, share.ms,
                 predicted_ms, 100 * (predicted_ms / measured_ms - 1));
      std::fflush(stdout);
      add_result({{"split", split},
                  {"is_staged", group.are_all_peers() ? 0 : 1},
                  {"measured_ms", measured_ms},
                  {"share_ms", share.ms},
                  {"predicted_ms", predicted_ms}});
    }
  }
}

void bench_devices(Stream& stream, const BenchOptions& options, std::vector<BenchResult>& results) {
  if (options.wants("one")) results.push_back(group_of_one(stream, options.budget_ms));
  if (options.only_case == "one") return;
  const std::vector<Device> devices =
      options.devices.size() > 1 ? options.devices : std::vector(kRepeats, stream.device());
  if (std::ranges::count(devices, devices[0]) > 1)
    fmt::print("A device is named several times, so these show a split's cost and not its gain\n");
  fmt::print("{:9}{:>8}{:>9}{:>10}{:>10}{:>10}{:>11}{:>8}\n", "case", "devices", "links", "measured",
             "speed-up", "shares", "predicted", "error");
  for (const char* name : {"cardiac", "large", "1024", "3072"}) {
    if (options.wants(name)) time_splits(name, devices, options.budget_ms, results);
  }
  double error_sum = 0;
  int splits = 0;
  for (const BenchResult& result : results) {
    if (!result.figures.contains("predicted_ms")) continue;
    error_sum += std::abs(result.figures.at("predicted_ms") / result.figures.at("measured_ms") - 1);
    ++splits;
  }
  fmt::print("The model is off by {:.1f}% on average\n", 100 * error_sum / splits);
  results.push_back({describe(devices[0]), "model", "", {{"mean_error", error_sum / splits}}});
}

}  // namespace

Benchmark devices_benchmark() {
  return {"devices", {"one", "cardiac", "large", "1024", "3072"}, bench_devices, true};
}

}  // namespace tactus::tools
