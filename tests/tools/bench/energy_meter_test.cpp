#include "tools/bench/energy_meter.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "support/scratch_folder.hpp"

namespace tactus::tools {
namespace {

class FakeEnergyCounter : public testing::Test {
 protected:
  FakeEnergyCounter() { setenv("FAKE_GPU_ENERGY", (folder / "energy").c_str(), 1); }
  ~FakeEnergyCounter() override { unsetenv("FAKE_GPU_ENERGY"); }

  void set_counter(std::uint64_t mj) const { std::ofstream(folder / "energy") << mj; }

  ScratchFolder folder;
  GpuMonitor monitor{FAKE_NVML_LIBRARY};
};

TEST_F(FakeEnergyCounter, GivesTheMillijoulesSinceTheStart) {
  set_counter(900'000'000'000);
  const EnergyMeter meter(monitor, "GPU-fake");
  EXPECT_TRUE(meter.has_counter());
  set_counter(905'000'000'123);
  EXPECT_EQ(meter.used_mj(), 5'000'000'123.0);
}

TEST_F(FakeEnergyCounter, GivesNoFigureIfItStandsStillOrStartsAnew) {
  set_counter(5000);
  const EnergyMeter meter(monitor, "GPU-fake");
  EXPECT_EQ(meter.used_mj(), std::nullopt);
  set_counter(20);
  EXPECT_EQ(meter.used_mj(), std::nullopt);
}

TEST_F(FakeEnergyCounter, IsMissingOnAnOldGpuAnUnknownOneAndWithoutADriver) {
  const EnergyMeter old(monitor, "GPU-fake");
  EXPECT_FALSE(old.has_counter());
  set_counter(5000);
  EXPECT_EQ(old.used_mj(), std::nullopt);
  EXPECT_FALSE(EnergyMeter(monitor, "GPU-other").has_counter());
  const GpuMonitor without_driver((folder / "missing.so").c_str());
  EXPECT_FALSE(EnergyMeter(without_driver, "GPU-fake").has_counter());
}

}  // namespace
}  // namespace tactus::tools
