// What the two tables of `tactus bench mri` share.
#pragma once

#include <fmt/core.h>

#include <cmath>

#include "tools/bench/benchmark.hpp"

namespace tactus::tools {

/// Returns which of a movie's frames is due, if it plays forwards and backwards in turn. A loop would jump.
inline int there_and_back(int index, int frames) {
  const int last = frames - 1;
  return last - std::abs(index % (2 * last) - last);
}

inline std::string energy_text(double mj) {
  return std::isnan(mj) ? "no counter" : fmt::format("{:.1f}", mj);
}

/// Names the cases beyond one magnitude slice. They begin with readouts, as a scanner sends them.
std::vector<std::string> mri_method_cases();
void bench_mri_methods(const Device& device, const BenchOptions& options, std::vector<BenchResult>& results);

}  // namespace tactus::tools
