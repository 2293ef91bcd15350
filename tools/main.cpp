#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <new>

#include "kernels/error.hpp"
#include "protocols/settings.hpp"
#include "tools/command.hpp"

namespace tactus::tools {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

void print_overview(std::FILE* to, const std::vector<Command>& commands) {
  fmt::print(to, "Usage: tactus COMMAND [OPTION]...\n\n");
  for (const Command& command : commands) fmt::print(to, "  {:11}{}\n", command.name, command.summary);
  fmt::print(to,
             "\n`tactus COMMAND --help` lists a command's options; `tactus --version` names this build.\n");
}

int run(const std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) {
    print_overview(stderr, commands);
    return kWrongUsage;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_overview(stdout, commands);
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("tactus {}\n", version_text());
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == words[0]) return execute(command, {words.begin() + 1, words.end()});
    names.push_back(command.name);
  }
  throw UsageError(protocols::unknown_name_message("command", words[0], names));
}

/// One line, whatever a file or its name may have put into the message.
int fail(std::string message, int status) {
  std::replace_if(
      message.begin(), message.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
  std::fprintf(stderr, "tactus: %s\n", message.c_str());
  return status;
}

}  // namespace
}  // namespace tactus::tools

int main(int argc, char** argv) {
  using namespace tactus::tools;
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size then fails the write, which cleans up
  // Streams that share one of CUDA's 8 usual queues would wait for each other's kernels.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  try {
    return run({argv + 1, argv + argc});
  } catch (const tactus::UsageError& error) {
    return fail(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; use a smaller matrix or fewer coils", kFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailed);
  }
}
