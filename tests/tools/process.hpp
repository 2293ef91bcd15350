// Runs the `tactus` program as a user would.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "support/scratch_folder.hpp"

namespace tactus {

inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

struct Outcome {
  int status;  ///< negative for a signal
  std::string output;
  std::string messages;
};

class Process {
 public:
  Process(const std::filesystem::path& folder, std::vector<std::string> words) {
    words.insert(words.begin(), TACTUS_PROGRAM);
    std::vector<char*> argv(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) argv[index] = words[index].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (logs_ / "out").c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (logs_ / "err").c_str(), O_WRONLY | O_CREAT,
                                     0600);
    const int failure = posix_spawn(&id_, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) throw std::runtime_error("cannot start " + words[0]);
  }

  void terminate() const { kill(id_, SIGTERM); }

  Outcome wait() const {
    int status = 0;
    waitpid(id_, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), contents(logs_ / "out"),
            contents(logs_ / "err")};
  }

 private:
  ScratchFolder logs_;
  pid_t id_ = 0;
};

}  // namespace tactus
