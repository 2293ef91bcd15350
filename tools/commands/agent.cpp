// tactus agent: lends this machine to Slurm while its owner is away.
#include <ctime>

#include "io/fail.hpp"
#include "io/system/child_process.hpp"
#include "io/system/pending_file.hpp"
#include "tools/client/api_client.hpp"
#include "tools/machine/lent_node.hpp"

namespace tactus::tools {
namespace {

SensorOptions sensor_options(const Arguments& arguments) {
  SensorOptions options;
  options.idle_time =
      std::chrono::seconds(arguments.whole_number("idle-seconds", options.idle_time.count(), 1, 86'400));
  options.most_cpu_share = arguments.number("cpu-percent", 100 * options.most_cpu_share, 1, 100) / 100;
  if (arguments.has("watch")) options.user_devices = arguments.all("watch");
  if (const std::string server = arguments.text("server", client::kUsualServer); server != "none")
    options.is_service_at_work = client::work_probe(server);
  return options;
}

int install(const std::filesystem::path& path) {
  std::error_code told_below;
  std::filesystem::create_directories(path.parent_path(), told_below);
  io::check_writable(path);
  const auto baselines = measure_baselines();  // This program has not taken a GPU yet.
  const MachineProfile profile{measure_capability(), baselines};
  write_profile(path, profile);
  for (const auto& [uuid, baseline] : profile.baselines) {
    fmt::print("{} is idle with {} MiB in use, and these programs: {}\n", uuid, baseline.used_bytes >> 20,
               baseline.programs.empty() ? "none" : fmt::to_string(fmt::join(baseline.programs, ", ")));
  }
  fmt::print("Its score is {}, and its feature {}\n", profile.capability.score, profile.capability.feature());
  return 0;
}

int look_once(Sensor& sensor, const InterruptGuard& interrupts) {
  Sensor::Cause cause;
  std::clock_t longest = 0;
  for (int look = 0; look < Sensor::kLooksForLoad; ++look) {
    interrupts.sleep_until(std::chrono::steady_clock::now() + Sensor::kInterval);
    const std::clock_t began = std::clock();
    cause = sensor.look();
    longest = std::max(longest, std::clock() - began);
  }
  fmt::print("{}\n", cause ? "busy: " + *cause : "idle");
  fmt::print("The longest of {} looks took {:.2f} ms of CPU time.\n", Sensor::kLooksForLoad,
             1e3 * longest / CLOCKS_PER_SEC);
  if (const auto& devices = sensor.users().unreadable(); !devices.empty())
    fmt::print(stderr, "note: {} cannot be read, so its user goes unnoticed; run as root\n", devices.front());
  return 0;
}

int run_agent(const Arguments& arguments) {
  if (!arguments.operands.empty()) throw UsageError("agent takes only options; see `tactus agent --help`");
  const std::string path = arguments.text("profile", "/var/lib/tactus-agent/profile.json");
  if (arguments.has("install")) return install(path);

  const InterruptGuard interrupts;
  const SensorOptions options = sensor_options(arguments);
  const LentNode node(arguments.text("node", io::host_name()));
  try {
    const MachineProfile profile = read_profile(path);
    Sensor sensor(options, profile.baselines);
    if (arguments.has("watch")) {
      for (const std::string& pattern : sensor.users().unmatched_patterns())
        fmt::print(stderr, "note: no device is called {:?} at present\n", pattern);
    }
    if (!profile.baselines.empty() && GpuMonitor().driver_version().empty())
      throw Error("the profile has GPUs, but their driver does not answer; see what nvidia-smi says");
    if (arguments.has("once")) return look_once(sensor, interrupts);
    node.lend(sensor, profile.capability, interrupts);
    return 0;
  } catch (const Error&) {
    if (!arguments.has("once")) node.give_up();  // Nobody would notice the owner's return.
    throw;
  }
}

}  // namespace

Command agent_command() {
  return {"agent",
          "[--install | --once] [OPTION]...",
          "Lend this machine to Slurm while its owner is away.",
          {{"install", "", "Measure the idle GPUs and the machine's speed, and write the profile."},
           {"once", "", "Only say whether the machine is idle."},
           {"profile", "FILE.json", "Default: /var/lib/tactus-agent/profile.json."},
           {"node", "NAME", "This machine in Slurm. Default: its host name."},
           {"idle-seconds", "N", "How long the owner has to be away. Default: 300."},
           {"cpu-percent", "N", "Of all cores, what the owner's programs may use meanwhile. Default: 10."},
           {"watch", "PATTERN",
            "Devices whose use shows a user. May be repeated. Default: keyboards, mice and terminals.", true},
           {"server", "URL", "The service on this machine, or none. Default: http://127.0.0.1:8080."}},
          run_agent};
}

}  // namespace tactus::tools
