#include <fmt/core.h>

#include "kernels/device.hpp"
#include "tools/jobs/job_client.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

std::vector<Command> all_commands() {
  std::vector<Command> commands{serve_command(), status_command(), keys_command()};
  for (const JobKind& kind : job_kinds()) {
    Command& command = commands.emplace_back(kind.command);
    for (const Option& option : server_options()) command.options.push_back(option);
  }
  commands.insert(commands.end(),
                  {protocol_command(), send_command(), convert_command(), calibrate_command(),
                   export_command(), batch_command(), agent_command(), phantom_command(), doctor_command(),
                   selftest_command(), bench_command(), devices_command(), plan_command(), manual_command()});
  return commands;
}

std::string version_text() {
  return fmt::format("{} ({})", TACTUS_VERSION, kHasCuda ? "CPU and CUDA" : "CPU only");
}

}  // namespace tactus::tools
