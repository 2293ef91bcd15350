// One table of cases serves `tactus selftest` and the test suite. References are direct sums in double
// precision or analytic phantoms, and share no code with the kernels.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/stream.hpp"

namespace tactus::tools {

struct SelftestCase {
  std::string name;
  double tolerance;
  std::function<double(Stream&)> measure_error;  ///< relative; NaN fails
};
using SelftestCases = std::vector<SelftestCase>;

void add_stream_cases(SelftestCases& cases);
void add_operator_cases(SelftestCases& cases, const Device& device);
void add_sample_cases(SelftestCases& cases);
void add_solver_cases(SelftestCases& cases);
void add_image_cases(SelftestCases& cases);
void add_detector_cases(SelftestCases& cases);
void add_filter_cases(SelftestCases& cases);
void add_display_cases(SelftestCases& cases);
void add_registration_cases(SelftestCases& cases);
void add_tomo_cases(SelftestCases& cases, const Device& device);
void add_wall_cases(SelftestCases& cases);
void add_segment_cases(SelftestCases& cases);

inline SelftestCases selftest_cases(const Device& device) {
  SelftestCases cases;
  add_stream_cases(cases);
  add_operator_cases(cases, device);
  add_sample_cases(cases);
  add_solver_cases(cases);
  add_image_cases(cases);
  add_detector_cases(cases);
  add_filter_cases(cases);
  add_display_cases(cases);
  add_registration_cases(cases);
  add_tomo_cases(cases, device);
  add_wall_cases(cases);
  add_segment_cases(cases);
  return cases;
}

}  // namespace tactus::tools
