#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <system_error>

#include "kernels/error.hpp"
#include "protocols/model/settings.hpp"
#include "tools/cli/command.hpp"
#include "tools/outputs/output_set.hpp"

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

/// A closed stream's number would go to the next file that is opened, and the messages into that file.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Results for a closed standard output still have to fail.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// These handlers serve while there is no InterruptGuard, and so nothing to clean up.
void say_when_interrupted() {
  const auto give_up = [](int /*signal*/) {
    constexpr std::string_view kMessage = "tactus: interrupted\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(kFailed);
  };
  for (const int signal : {SIGINT, SIGTERM}) {
    if (!is_ignored(signal)) std::signal(signal, give_up);
  }
}

/// Without this check, a script would take half a result for the whole.
void check_standard_output() {
  errno = 0;
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  throw Error(errno == 0 ? "standard output cannot be written"
                         : fmt::format("standard output cannot be written ({})", std::strerror(errno)));
}

/// Prints one line, whatever a file or its name may have put into the message.
int fail(std::string message, int status) {
  std::replace_if(
      message.begin(), message.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
  std::fprintf(stderr, "tactus: %s\n", with_final_names(message).c_str());
  return status;
}

}  // namespace
}  // namespace tactus::tools

int main(int argc, char** argv) {
  using namespace tactus::tools;
  occupy_standard_streams();
  say_when_interrupted();
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then fails the write, which cleans up.
  // Streams that share one of CUDA's 8 usual queues would wait for each other's kernels.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  try {
    const int status = run({argv + 1, argv + argc});
    check_standard_output();
    return status;
  } catch (const tactus::UsageError& error) {
    return fail(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return fail("out of memory; use a smaller matrix or volume, or fewer coils", kFailed);
  } catch (const std::exception& error) {
    if (std::ferror(stdout) != 0 && dynamic_cast<const std::system_error*>(&error) != nullptr)
      return fail(fmt::format("standard output: {}", error.what()), kFailed);
    return fail(error.what(), kFailed);
  }
}
