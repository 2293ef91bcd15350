// A task works in a hidden folder, which gets its name in one step once it is whole. So it may be killed at
// any time, and may even run twice at once.
#pragma once

#include <optional>

#include "tools/batch/batch.hpp"
#include "tools/interrupt_guard.hpp"

namespace tactus::tools::batch {

struct TaskEnd {
  int status;
  std::string node;
  double seconds;
  std::string message;  ///< the last one, if it has failed
};

/// Leaves its results in output/NAME, or in output/failed/NAME. False if it was interrupted, which leaves
/// nothing.
bool run_task(const Batch& batch, const Task& task, const std::filesystem::path& scratch,
              const InterruptGuard& interrupts);

/// Empty while it has not ended. Throws an Error if its folder holds something else.
std::optional<TaskEnd> find_end(const Batch& batch, const Task& task);
void forget_failure(const Batch& batch, const Task& task);

}  // namespace tactus::tools::batch
