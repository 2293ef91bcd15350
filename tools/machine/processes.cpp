#include "tools/machine/processes.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "io/system/descriptor.hpp"
#include "io/text/text.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// Adds the words from `first` to `last`, which count from 1 as in proc(5).
double sum_of_fields(std::string_view line, std::size_t first, std::size_t last) {
  const std::vector<std::string_view> words = io::split(line, " ");
  double sum = 0;
  for (std::size_t field = first; field <= std::min(last, words.size()); ++field)
    sum += io::parse_number(words[field - 1]).value_or(0);
  return sum;
}

/// The second field is the name, which may hold anything.
double sum_of_process_fields(std::string_view stat, std::size_t first, std::size_t last) {
  return sum_of_fields(stat.substr(stat.rfind(')') + 1), first - 2, last - 2);
}

}  // namespace

std::string read_system_file(const fs::path& path) {
  const io::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> letters;
  const ssize_t count = file.is_open() ? ::read(file.get(), letters.data(), letters.size()) : 0;
  return std::string(io::trimmed({letters.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))}));
}

Processes::Processes(fs::path proc) : proc_(std::move(proc)), ticks_(count_ticks()) {}

double Processes::owners_cpu_share() {
  const Ticks before = std::exchange(ticks_, count_ticks());
  const double owners = ticks_.busy - before.busy - std::max(0.0, ticks_.guests - before.guests);
  return std::clamp(owners / std::max(1.0, ticks_.all - before.all), 0.0, 1.0);
}

bool Processes::is_guest(int pid) {
  constexpr std::size_t kParent = 4;
  const auto [entry, is_new] = is_guest_.emplace(pid, false);
  if (is_new && pid > 1) {
    entry->second = pid == getpid() || name(pid) == "slurmd" || name(pid) == "slurmstepd" ||
                    is_guest(static_cast<int>(sum_of_process_fields(read(pid, "stat"), kParent, kParent)));
  }
  return entry->second;
}

bool Processes::is_service(int pid) const {
  const std::string line = read(pid, "cmdline");
  const std::vector<std::string_view> words = io::split(line, {"\0", 1});
  return name(pid) == "tactus" && words.size() > 1 && words[1] == "serve";
}

std::string Processes::name(int pid) const { return read(pid, "comm"); }

std::string Processes::read(int pid, const char* file) const {
  return read_system_file(proc_ / std::to_string(pid) / file);
}

Processes::Ticks Processes::count_ticks() {
  const std::string stat = read_system_file(proc_ / "stat");
  const std::string_view cpus = std::string_view(stat).substr(0, stat.find('\n'));
  // cpu user nice system idle iowait irq softirq steal
  Ticks ticks{.all = sum_of_fields(cpus, 2, 9),
              .busy = sum_of_fields(cpus, 2, 4) + sum_of_fields(cpus, 7, 8)};

  std::set<int> living;
  for (const fs::directory_entry& entry : fs::directory_iterator(proc_)) {
    if (const auto pid = io::parse_number(entry.path().filename().native()))
      living.insert(static_cast<int>(*pid));
  }
  std::erase_if(is_guest_, [&](const auto& known) { return !living.contains(known.first); });
  for (const int pid : living) {
    // These fields hold a process's own time, and that of its children that have ended.
    if (is_guest(pid)) ticks.guests += sum_of_process_fields(read(pid, "stat"), 14, 17);
  }
  return ticks;
}

}  // namespace tactus::tools
