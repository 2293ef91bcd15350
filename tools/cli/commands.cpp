#include <fmt/core.h>

#include "kernels/device.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

std::vector<Command> all_commands() {
  return {serve_command(),   status_command(),   keys_command(),      replay_command(),   protocol_command(),
          send_command(),    convert_command(),  calibrate_command(), register_command(), tomo_command(),
          segment_command(), export_command(),   batch_command(),     agent_command(),    phantom_command(),
          doctor_command(),  selftest_command(), bench_command(),     devices_command(),  plan_command(),
          manual_command()};
}

std::string version_text() {
  return fmt::format("{} ({})", TACTUS_VERSION, kHasCuda ? "CPU and CUDA" : "CPU only");
}

}  // namespace tactus::tools
