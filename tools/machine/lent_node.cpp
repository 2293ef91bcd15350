#include "tools/machine/lent_node.hpp"

#include <future>

#include "io/fail.hpp"
#include "tools/machine/slurm.hpp"
#include "tools/machine/systemd.hpp"

namespace tactus::tools {
namespace {

/// The reasons of the agent's own drains begin with this.
constexpr const char* kOurs = "tactus: ";

slurm::Node find_node(const std::string& name) {
  const std::vector<slurm::Node> found = slurm::nodes(name);
  if (found.size() != 1) io::fail("Slurm's partitions have no node {:?}; name this one with --node", name);
  return found.front();
}

void take_back(const slurm::Node& node, const std::string& cause, const service::Log& log) {
  if ((node.reason.empty() || node.reason.starts_with(kOurs)) && node.reason != kOurs + cause) {
    slurm::update_node(node.name, {"State=DRAIN", "Reason=" + (kOurs + cause)});
    log.info("drained", {{"node", node.name}, {"cause", cause}});
  }
  for (const slurm::Job& job : slurm::jobs("--nodelist=" + node.name)) {
    if (!job.is_running) continue;
    try {
      slurm::requeue(job.id);
      log.info("requeued", {{"job", job.id}});
    } catch (const Error& error) {  // The job is interactive, or has just ended.
      log.warning("not_requeued", {{"job", job.id}, {"cause", error.what()}});
    }
  }
}

void advertise(const slurm::Node& node, const Capability& capability) {
  const long weight = std::max(1, 10'000'000 / capability.score);
  if (node.weight == weight && std::ranges::count(node.features, capability.feature()) > 0) return;
  io::Words features = node.features;
  std::erase_if(features, Capability::of_feature);
  features.push_back(capability.feature());
  const std::string list = fmt::to_string(fmt::join(features, ","));
  slurm::update_node(
      node.name, {"AvailableFeatures=" + list, "ActiveFeatures=" + list, fmt::format("Weight={}", weight)});
}

}  // namespace

void LentNode::lend(Sensor& sensor, const Capability& capability, const InterruptGuard& interrupts) const {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // Slurm forgets features when it is reconfigured, and others may resume the node.
  constexpr auto kReviewInterval = 5s;
  sensor.assume("the agent has just started");  // Keyboards have no history.
  Sensor::Cause told = sensor.look();
  if (const auto& devices = sensor.users().unreadable(); !devices.empty())
    io::fail_in(devices.front(), "cannot be read, so its user would go unnoticed; run the agent as root");
  update(told, capability);
  systemd::tell_ready();

  // A controller that does not answer takes many seconds, during which the sensor goes on.
  std::future<void> telling;
  for (auto review = Clock::now() + kReviewInterval; !interrupts.comes_within(Sensor::kInterval);) {
    const Sensor::Cause cause = sensor.look();
    systemd::tell_alive();
    if (telling.valid() && telling.wait_for(0s) != std::future_status::ready) continue;
    if (cause == told && Clock::now() < review) continue;
    told = cause;
    review = Clock::now() + kReviewInterval;
    telling = std::async(std::launch::async, [this, &capability, cause] {
      try {
        update(cause, capability);
      } catch (const Error& error) {
        log_.error("slurm_failed", {{"cause", error.what()}});
      }
    });
  }
  telling = {};
  update("the agent has stopped", capability);
}

void LentNode::give_up() const {
  try {
    take_back(find_node(name_), "the agent has failed", log_);
  } catch (const Error&) {  // Slurm's view then stays as it was.
  }
}

void LentNode::update(const Sensor::Cause& cause, const Capability& capability) const {
  const slurm::Node node = find_node(name_);
  if (cause) take_back(node, *cause, log_);
  advertise(node, capability);
  if (cause || !node.reason.starts_with(kOurs)) return;
  slurm::update_node(name_, {"State=RESUME"});
  log_.info("resumed", {{"node", name_}});
}

}  // namespace tactus::tools
