// tactus bench: speed on simulated scans, from host memory to host memory.
#include <fmt/format.h>

#include <algorithm>

#include "io/system/pending_file.hpp"
#include "kernels/error.hpp"
#include "tools/cli/chosen_devices.hpp"
#include "tools/jobs/job_kind.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/output_set.hpp"

namespace tactus::tools {
namespace {

std::vector<Benchmark> all_benchmarks() {
  std::vector benchmarks{mri_benchmark(), steering_benchmark(), fluoro_benchmark(), overlay_benchmark(),
                         preempt_benchmark()};
  for (const JobKind& kind : job_kinds()) {
    if (kind.benchmark) benchmarks.push_back(*kind.benchmark);
  }
  benchmarks.push_back(devices_benchmark());
  return benchmarks;
}

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  for (const Benchmark& benchmark : all_benchmarks()) names.push_back(benchmark.name);
  return names;
}

std::vector<std::string> background_job_names() {
  std::vector<std::string> names = job_kind_names();
  std::erase_if(names, [](const std::string& name) { return job_kind(name).background_load == nullptr; });
  return names;
}

Benchmark choose_benchmark(const std::vector<std::string>& operands) {
  for (const Benchmark& benchmark : all_benchmarks()) {
    if (operands == std::vector{benchmark.name}) return benchmark;
  }
  const std::vector<std::string> names = benchmark_names();
  if (operands.size() != 1)
    throw UsageError(fmt::format("name one benchmark: tactus bench {}", fmt::join(names, "|")));
  throw UsageError(protocols::unknown_name_message("benchmark", operands[0], names));
}

BenchOptions bench_options(const Arguments& arguments, const Benchmark& benchmark) {
  BenchOptions options{{}, 1000 * arguments.number("seconds", 1, 0, 3600)};
  if (arguments.has("case")) options.only_case = arguments.text("case");
  if (std::none_of(benchmark.cases.begin(), benchmark.cases.end(),
                   [&](const auto& name) { return options.wants(name); })) {
    throw UsageError(protocols::unknown_name_message("case", arguments.text("case"), benchmark.cases));
  }
  if (benchmark.name != "preempt" &&
      (arguments.has("frames") || arguments.has("trace") || arguments.has("job")))
    throw UsageError("--frames and --trace belong to tactus bench preempt, as does --job");
  const std::vector<std::string> jobs = background_job_names();
  options.job = arguments.text("job", jobs.front());
  if (std::ranges::count(jobs, options.job) == 0)
    throw UsageError(protocols::unknown_name_message("job", options.job, jobs));
  if (arguments.has("frames")) options.frames = arguments.whole_number("frames", 1, 1, 10'000'000);
  if (arguments.has("starts")) {
    if (benchmark.name != "register") throw UsageError("--starts belongs to tactus bench register");
    options.starts = arguments.whole_number("starts", 1, 1, 100'000);
  }
  if (arguments.has("trace")) {
    if (!options.wants("scheduler") && !options.wants("scans"))
      throw UsageError("--trace shows the case scheduler or scans; name one, or leave --case out");
    options.trace = arguments.text("trace");
  }
  std::vector<std::string> outputs;
  for (const char* option : {"json", "trace"}) {
    if (arguments.has(option)) io::check_writable(outputs.emplace_back(arguments.text(option)));
  }
  refuse_clashing_paths({}, outputs);
  options.devices = choose_devices(arguments.text("devices"));
  return options;
}

int bench(const Arguments& arguments) {
  const Benchmark benchmark = choose_benchmark(arguments.operands);
  const BenchOptions options = bench_options(arguments, benchmark);
  std::vector<BenchResult> results;
  for (const Device& device : options.devices) {
    fmt::print("{}; times in ms\n", describe(device));
    benchmark.run(*Stream::open(device), options, results);
    if (benchmark.takes_all_devices) break;
  }
  if (arguments.has("json")) write_output(arguments.text("json"), to_json(results));
  return 0;
}

}  // namespace

Command bench_command() {
  const std::vector<std::string> jobs = background_job_names();
  return {
      "bench",
      fmt::format("{} [OPTION]...", fmt::join(benchmark_names(), "|")),
      "Measure speed on simulated scans.",
      {{"case", "NAME", "Only that line of the table, such as cardiac."},
       {"seconds", "N", "Time for each measurement. Default: 1."},
       {"frames", "N", "For each case of preempt. Default: 10,000 on a GPU and 100 on the CPU."},
       {"starts", "N", "For the case global of register. Default: 100 on a GPU and 1 on the CPU."},
       {"job", fmt::to_string(fmt::join(jobs, "|")),
        fmt::format("What preempt runs in the background. Default: {}.", jobs.front())},
       {"trace", "FILE.json", "Write how preempt's frames and jobs took turns, for Perfetto."},
       {"json", "FILE", "Also write the figures as JSON."},
       {"devices", "LIST", "A comma list of cpu and CUDA indices. Default: the usable GPUs, else the CPU."}},
      bench};
}

}  // namespace tactus::tools
