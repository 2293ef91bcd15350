#include "tools/service/restart.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "io/fail.hpp"
#include "io/system/child_process.hpp"

namespace tactus::service {
namespace {

constexpr const char* kRestartsVariable = "TACTUS_RESTARTS";

std::vector<char*> as_exec_list(io::Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// A library's descriptor would keep its port, its lock or its GPU.
void close_descriptors_on_exec() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (const int number = std::stoi(entry.path().filename()); number > STDERR_FILENO)
      fcntl(number, F_SETFD, FD_CLOEXEC);
  }
}

}  // namespace

void restart_program(int restarts) {
  io::Words arguments;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) arguments.push_back(word);
  io::Words environment = io::own_environment();
  environment.push_back(fmt::format("{}={}", kRestartsVariable, restarts));
  close_descriptors_on_exec();
  execve("/proc/self/exe", as_exec_list(arguments).data(), as_exec_list(environment).data());
  io::fail("the service cannot start itself anew ({})", io::describe_errno(errno));
}

int take_over_from_restart() {
  constexpr long kMostRestarts = 1000;
  const char* text = std::getenv(kRestartsVariable);
  if (text == nullptr) return 0;
  const long restarts = std::clamp(std::strtol(text, nullptr, 10), 0L, kMostRestarts);
  unsetenv(kRestartsVariable);
  prctl(PR_SET_NAME, program_invocation_short_name);   // or it would be listed as "exe"
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;  // the children of the program before
  return static_cast<int>(restarts);
}

}  // namespace tactus::service
