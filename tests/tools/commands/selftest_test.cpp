#include "support/on_each_device.hpp"
#include "tools/selftest/cases.hpp"

namespace tactus::tools {
namespace {

using Selftest = OnEachDevice;
TACTUS_ON_EACH_DEVICE(Selftest);

TEST_P(Selftest, EveryKernelAgreesWithItsReference) {
  const SelftestCases cases = selftest_cases(stream().device());
  ASSERT_FALSE(cases.empty());
  for (const SelftestCase& test : cases) EXPECT_LE(test.measure_error(stream()), test.tolerance) << test.name;
}

}  // namespace
}  // namespace tactus::tools
