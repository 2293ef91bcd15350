// What /proc says of the machine's processes and its CPU.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tactus::tools {

/// Reads a file in /proc or /sys. One that is not there counts as empty.
std::string read_system_file(const std::filesystem::path& path);

/// Tells the owner's processes from guests: Slurm's daemons, all that they have started, and this program.
class Processes {
 public:
  explicit Processes(std::filesystem::path proc = "/proc");

  /// Returns the share of all cores that the owner's processes have had since the last call.
  double owners_cpu_share();

  bool is_guest(int pid);
  bool is_service(int pid) const;
  /// The name is empty if there is no such process.
  std::string name(int pid) const;

 private:
  struct Ticks {
    double all = 0;
    double busy = 0;
    double guests = 0;
  };

  std::string read(int pid, const char* file) const;
  Ticks count_ticks();

  std::filesystem::path proc_;
  std::map<int, bool> is_guest_;  ///< so that a look reads only the new processes and the guests
  Ticks ticks_;
};

}  // namespace tactus::tools
