// tactus agent: lends this machine to Slurm while its owner is away.
#include <ctime>
#include <future>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"
#include "tools/client/api_client.hpp"
#include "tools/machine/sensor.hpp"
#include "tools/machine/slurm.hpp"
#include "tools/machine/systemd.hpp"
#include "tools/service/log.hpp"

namespace tactus::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Cause = std::optional<std::string>;  ///< why the machine cannot be lent

/// Keeps Slurm's view of this machine true. An administrator's drain and features are left as they are.
class LentNode {
 public:
  LentNode(std::string name, const service::Log& log) : name_(std::move(name)), log_(log) {}

  void update(const Cause& cause, const Capability& capability) const {
    const slurm::Node node = find();
    if (cause) take_back(node, *cause);
    describe(node, capability);
    if (!cause && node.reason.starts_with(kOurs)) {
      slurm::update_node(name_, {"State=RESUME"});
      log_.info("resumed", {{"node", name_}});
    }
  }

  /// Hides any trouble with Slurm, since the caller has an error of its own to report.
  void give_up() const {
    try {
      take_back(find(), "the agent has failed");
    } catch (const Error&) {  // Slurm's view then stays as it was.
    }
  }

 private:
  static constexpr const char* kOurs = "tactus: ";

  slurm::Node find() const {
    const std::vector<slurm::Node> found = slurm::nodes(name_);
    if (found.size() != 1) io::fail("Slurm's partitions have no node {:?}; name this one with --node", name_);
    return found.front();
  }

  void take_back(const slurm::Node& node, const std::string& cause) const {
    if ((node.reason.empty() || node.reason.starts_with(kOurs)) && node.reason != kOurs + cause) {
      slurm::update_node(name_, {"State=DRAIN", "Reason=" + (kOurs + cause)});
      log_.info("drained", {{"node", name_}, {"cause", cause}});
    }
    for (const slurm::Job& job : slurm::jobs("--nodelist=" + name_)) {
      if (!job.is_running) continue;
      try {
        slurm::requeue(job.id);
        log_.info("requeued", {{"job", job.id}});
      } catch (const Error& error) {  // The job is interactive, or has just ended.
        log_.warning("not_requeued", {{"job", job.id}, {"cause", error.what()}});
      }
    }
  }

  void describe(const slurm::Node& node, const Capability& capability) const {
    const long weight = std::max(1, 10'000'000 / capability.score);
    if (node.weight == weight && std::ranges::count(node.features, capability.feature()) > 0) return;
    io::Words features = node.features;
    std::erase_if(features, Capability::of_feature);
    features.push_back(capability.feature());
    const std::string list = fmt::to_string(fmt::join(features, ","));
    slurm::update_node(
        name_, {"AvailableFeatures=" + list, "ActiveFeatures=" + list, fmt::format("Weight={}", weight)});
  }

  std::string name_;
  const service::Log& log_;
};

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
  Cause cause;
  std::clock_t longest = 0;
  for (int look = 0; look < Sensor::kLooksForLoad; ++look) {
    interrupts.sleep_until(Clock::now() + Sensor::kInterval);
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

int lend(Sensor& sensor, const LentNode& node, const Capability& capability, const service::Log& log,
         const InterruptGuard& interrupts) {
  // Slurm forgets features when it is reconfigured, and others may resume the node.
  constexpr auto kReviewInterval = 5s;
  sensor.assume("the agent has just started");  // Keyboards have no history.
  Cause told = sensor.look();
  if (const auto& devices = sensor.users().unreadable(); !devices.empty())
    io::fail_in(devices.front(), "cannot be read, so its user would go unnoticed; run the agent as root");
  node.update(told, capability);
  systemd::tell_ready();

  // A controller that does not answer takes many seconds, during which the sensor goes on.
  std::future<void> telling;
  for (auto review = Clock::now() + kReviewInterval; !interrupts.comes_within(Sensor::kInterval);) {
    const Cause cause = sensor.look();
    systemd::tell_alive();
    if (telling.valid() && telling.wait_for(0s) != std::future_status::ready) continue;
    if (cause == told && Clock::now() < review) continue;
    told = cause;
    review = Clock::now() + kReviewInterval;
    telling = std::async(std::launch::async, [&node, &capability, &log, cause] {
      try {
        node.update(cause, capability);
      } catch (const Error& error) {
        log.error("slurm_failed", {{"cause", error.what()}});
      }
    });
  }
  telling = {};
  node.update("the agent has stopped", capability);
  return 0;
}

int run_agent(const Arguments& arguments) {
  if (!arguments.operands.empty()) throw UsageError("agent takes only options; see `tactus agent --help`");
  const std::string path = arguments.text("profile", "/var/lib/tactus-agent/profile.json");
  if (arguments.has("install")) return install(path);

  const InterruptGuard interrupts;
  const SensorOptions options = sensor_options(arguments);
  const service::Log log;
  const LentNode node(arguments.text("node", io::host_name()), log);
  try {
    const MachineProfile profile = read_profile(path);
    Sensor sensor(options, profile.baselines);
    if (arguments.has("watch")) {
      for (const std::string& pattern : sensor.users().unmatched_patterns())
        fmt::print(stderr, "note: no device is called {:?} at present\n", pattern);
    }
    if (!profile.baselines.empty() && GpuMonitor().driver_version().empty())
      throw Error("the profile has GPUs, but their driver does not answer; see what nvidia-smi says");
    return arguments.has("once") ? look_once(sensor, interrupts)
                                 : lend(sensor, node, profile.capability, log, interrupts);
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
