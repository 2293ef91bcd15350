#include "io/system/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "io/fail.hpp"
#include "io/system/descriptor.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

/// Collects a program's output. Unlike a pipe, it never makes its writer wait.
class CapturedOutput {
 public:
  CapturedOutput() : file_(memfd_create("output", MFD_CLOEXEC)) {
    if (!file_.is_open()) fail("a program cannot be started ({})", describe_errno(errno));
  }

  int descriptor() const { return file_.get(); }

  std::string text() const {
    std::string text(lseek(file_.get(), 0, SEEK_END), '\0');
    text.resize(std::max<ssize_t>(0, pread(file_.get(), text.data(), text.size(), 0)));
    return text;
  }

 private:
  Descriptor file_;
};

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): posix_spawn only reads them
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

struct SpawnOptions {
  SpawnOptions() {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
  }
  SpawnOptions(const SpawnOptions&) = delete;
  SpawnOptions& operator=(const SpawnOptions&) = delete;
  ~SpawnOptions() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

}  // namespace

Words own_environment() {
  Words variables;
  for (char* const* variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

ChildProcess::ChildProcess(const Words& words, int output, int messages, const std::filesystem::path& folder,
                           const Words& environment) {
  auto [actions, attributes] = SpawnOptions();
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  sigset_t none;  // The child would otherwise inherit the signals that an InterruptGuard holds back.
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  if (const int failure = posix_spawnp(&pid_, words[0].c_str(), &actions, &attributes,
                                       pointers_to(words).data(), pointers_to(environment).data()))
    fail("{} cannot be started in {} ({})", words[0], folder.string(), describe_errno(failure));
}

ChildProcess::ChildProcess(const std::filesystem::path& program, const Words& words,
                           const std::vector<int>& descriptors) {
  constexpr int kFirst = STDERR_FILENO + 1;
  const int end = kFirst + static_cast<int>(descriptors.size());
  auto [actions, attributes] = SpawnOptions();
  // The copies lie beyond the new numbers, so that none is replaced before its turn.
  std::vector<Descriptor> copies;
  for (int number = kFirst; number < end; ++number) {
    const Descriptor& copy = copies.emplace_back(fcntl(descriptors[number - kFirst], F_DUPFD_CLOEXEC, end));
    if (!copy.is_open()) fail("{} cannot be started ({})", words[0], describe_errno(errno));
    posix_spawn_file_actions_adddup2(&actions, copy.get(), number);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  if (const int failure =
          posix_spawn(&pid_, program.c_str(), &actions, &attributes, pointers_to(words).data(), environ))
    fail("{} cannot be started ({})", words[0], describe_errno(failure));
}

ChildProcess::~ChildProcess() {
  if (status()) return;
  ::kill(pid_, SIGTERM);
  wait();
}

void ChildProcess::kill() {
  if (status()) return;
  ::kill(pid_, SIGKILL);
  wait();
}

std::optional<int> ChildProcess::status() { return reap(WNOHANG); }

int ChildProcess::wait() {
  while (!reap(0)) continue;
  return *status_;
}

std::optional<int> ChildProcess::reap(int options) {
  constexpr int kSignalled = 128;
  if (status_) return status_;
  int how = 0;
  const int ended = waitpid(pid_, &how, options);
  if (ended == pid_) status_ = WIFEXITED(how) ? WEXITSTATUS(how) : kSignalled + WTERMSIG(how);
  if (ended < 0 && errno != EINTR) status_ = kSignalled;
  return status_;
}

std::string output_of(const Words& words, const Words& environment) {
  const CapturedOutput output;
  const CapturedOutput messages;
  const int status = ChildProcess(words, output.descriptor(), messages.descriptor(), "/", environment).wait();
  if (status == 0) return output.text();
  const std::string said = messages.text() + output.text();
  fail("{} ended with status {}: {}", words[0], status, fmt::join(split(said, "\n"), "; "));
}

bool is_installed(const std::string& program) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ":"), [&](std::filesystem::path folder) {
    return access((folder /= program).c_str(), X_OK) == 0;
  });
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string host_name() {
  std::array<char, 256> letters{};
  gethostname(letters.data(), letters.size() - 1);
  const std::string name = letters.data();
  return name.substr(0, name.find('.'));
}

}  // namespace tactus::io
