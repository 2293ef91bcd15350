// What the benchmarks of `tactus bench` share.
#pragma once

#include <functional>
#include <optional>

#include "tools/latency/reports.hpp"
#include "tools/latency/stopwatch.hpp"

namespace tactus::tools {

struct BenchOptions {
  std::optional<std::string> only_case;
  double budget_ms;  ///< for each measurement
  std::vector<Device> devices = {};
  std::optional<int> frames = {};
  std::optional<std::string> trace = {};
  std::string job = {};  ///< the kind that runs in the background
  std::optional<int> starts = {};

  bool wants(const std::string& name) const { return !only_case || *only_case == name; }
};

struct Benchmark {
  std::string name;
  std::vector<std::string> cases;
  /// Prints its results as they come.
  void (*run)(Stream&, const BenchOptions&, std::vector<BenchResult>&);
  bool takes_all_devices = false;  ///< at once, and not one after the other
};

Benchmark mri_benchmark();
Benchmark steering_benchmark();
Benchmark fluoro_benchmark();
Benchmark overlay_benchmark();
Benchmark preempt_benchmark();
Benchmark devices_benchmark();

struct Latency {
  double median_ms;
  double p99_ms;
};

/// Times work(0), work(1) and so on, in whole cycles, until the budget is spent.
Latency time_each(double budget_ms, int cycle, const std::function<void(int)>& work);

void print_steps(const std::vector<StepTime>& steps);

}  // namespace tactus::tools
