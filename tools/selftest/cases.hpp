// One table of cases serves `tactus selftest` and the test suite. References are direct sums in double
// precision or analytic phantoms, and share no code with the kernels.
#pragma once

#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/cpu/instruction_set.hpp"
#include "kernels/stream.hpp"

namespace tactus::tools {

struct SelftestCase {
  /// The case passes if measure(stream, arguments...) is at most `most_error`, so NaN fails.
  template <class... Parameters>
  SelftestCase(std::string title, double most_error, double (*measure)(Stream&, Parameters...),
               const std::decay_t<Parameters>&... arguments)
      : name(std::move(title)),
        tolerance(most_error),
        measure_error([=](Stream& stream) { return measure(stream, arguments...); }) {}

  std::string name;
  double tolerance;
  std::function<double(Stream&)> measure_error;
};
using SelftestCases = std::vector<SelftestCase>;

SelftestCases stream_cases();
SelftestCases operator_cases(const Device& device);
SelftestCases sample_cases();
SelftestCases solver_cases();
SelftestCases prior_cases();
SelftestCases signal_model_cases();
SelftestCases image_cases();
SelftestCases coil_map_cases();
SelftestCases spiral_cases();
SelftestCases detector_cases();
SelftestCases flow_cases();
SelftestCases noise_cases();
SelftestCases filter_cases();
SelftestCases display_cases();
SelftestCases motion_cases();
SelftestCases compression_cases();
SelftestCases registration_cases();
SelftestCases overlay_cases();
SelftestCases tomo_cases(const Device& device);
SelftestCases tomo_correction_cases();
SelftestCases wall_cases();
SelftestCases thermometry_cases();
SelftestCases segment_cases();

inline SelftestCases selftest_cases(const Device& device) {
  SelftestCases cases = flow_cases();
  for (const SelftestCases& group :
       {stream_cases(),      noise_cases(),        operator_cases(device), sample_cases(),
        solver_cases(),      prior_cases(),        signal_model_cases(),   image_cases(),
        coil_map_cases(),    spiral_cases(),       detector_cases(),       filter_cases(),
        display_cases(),     registration_cases(), tomo_cases(device),     wall_cases(),
        thermometry_cases(), segment_cases(),      motion_cases(),         compression_cases(),
        overlay_cases()})
    cases.insert(cases.end(), group.begin(), group.end());
  return cases;
}

/// Tuned CPU code is tested with each instruction set that the machine has. A GPU has none.
inline std::vector<InstructionSet> instruction_sets(const Device& device) {
  std::vector sets{InstructionSet::kBaseline, InstructionSet::kAvx2, InstructionSet::kAvx512};
  std::erase_if(sets, [&](InstructionSet set) { return device.is_gpu() || set > best_instruction_set(); });
  return sets;
}

}  // namespace tactus::tools
