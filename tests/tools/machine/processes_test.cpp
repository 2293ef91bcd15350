#include "tools/machine/processes.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>

#include "support/scratch_folder.hpp"

namespace tactus::tools {
namespace {

/// As proc(5) describes it. No real process has ids this high.
class FakeProc : public testing::Test {
 protected:
  static constexpr int kStep = 5'000'002;
  static constexpr int kJob = 5'000'001;
  static constexpr int kOwners = 5'000'003;

  void set_cpus(int user_ticks, int system_ticks, int idle_ticks) const {
    std::ofstream(proc / "stat") << fmt::format("cpu  {} 0 {} {} 0 0 0 0 0 0\ncpu0 1 2 3 4\n", user_ticks,
                                                system_ticks, idle_ticks);
  }

  void set_process(int pid, const char* name, int parent, int own_ticks, int childrens_ticks = 0) const {
    const std::filesystem::path folder = proc / std::to_string(pid);
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "comm") << name << '\n';
    std::ofstream(folder / "stat") << fmt::format("{} ({}) R {} 9 9 0 -1 4 77 77 77 77 {} 0 0 {} 20 0 1\n",
                                                  pid, name, parent, own_ticks, childrens_ticks);
  }

  ScratchFolder proc;
};

TEST_F(FakeProc, SlurmsJobsAreNotTheOwnersLoadEvenAsTheyEnd) {
  set_cpus(1000, 100, 5000);
  set_process(kStep, "slurmstepd", 1, 0);
  set_process(kOwners, "editor", 1, 900);
  Processes processes(proc.path());

  set_cpus(1080, 110, 5010);
  set_process(kJob, "a) R 1 (job", kStep, 85);
  EXPECT_NEAR(processes.owners_cpu_share(), 0.05, 1e-9);
  EXPECT_TRUE(processes.is_guest(kJob));
  EXPECT_FALSE(processes.is_guest(kOwners));

  set_cpus(1150, 110, 5040);
  std::filesystem::remove_all(proc / std::to_string(kJob));
  set_process(kStep, "slurmstepd", 1, 0, 85 + 40);
  EXPECT_NEAR(processes.owners_cpu_share(), 0.3, 1e-9);

  set_process(kJob, "its id again", kOwners, 0);
  EXPECT_FALSE(processes.is_guest(kJob));
}

}  // namespace
}  // namespace tactus::tools
