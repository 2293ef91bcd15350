// Other programs, started without a shell, so that every word stays one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tactus::io {

using Words = std::vector<std::string>;

/// Returns the variables as NAME=VALUE.
Words own_environment();

/// A running program. Destruction asks it to end, and waits for that.
class ChildProcess {
 public:
  /// `output` and `messages` are descriptors. Throws an Error if it cannot be started.
  ChildProcess(const Words& words, int output, int messages, const std::filesystem::path& folder = ".",
               const Words& environment = own_environment());
  /// Starts a helper that no signal for this program reaches: it has a process group of its own, and starts
  /// with all signals blocked. It gets standard output and error, and no other descriptors but these, as 3, 4
  /// and so on.
  ChildProcess(const std::filesystem::path& program, const Words& words, const std::vector<int>& descriptors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Returns the exit status, or 128 plus the number of the signal that ended the program. Returns nothing
  /// while it runs.
  std::optional<int> status();
  int wait();
  /// Ends it without asking, and waits for that.
  void kill();

 private:
  std::optional<int> reap(int options);

  int pid_ = 0;
  std::optional<int> status_;
};

/// Runs a program, and returns what it prints. Throws an Error with its messages if it fails.
std::string output_of(const Words& words, const Words& environment);

bool is_installed(const std::string& program);
std::filesystem::path own_program();
/// Returns the name without its domain, as Slurm names a node.
std::string host_name();

}  // namespace tactus::io
