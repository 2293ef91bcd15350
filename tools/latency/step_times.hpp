#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "protocols/pipeline/pipeline.hpp"

namespace tactus::tools {

/// A duration over many frames, in constant memory.
struct StepTime {
  std::string name;
  long frames = 0;
  double total_ms = 0;
  double least_ms = INFINITY;
  double most_ms = 0;

  void add(double ms);
  double mean_ms() const { return total_ms / static_cast<double>(frames); }
};

/// Adds a finished frame's steps to those of the same names.
void add_step_times(const protocols::FrameSlot& slot, std::vector<StepTime>& times);

}  // namespace tactus::tools
