// A task works in a hidden folder, which gets its name in one step once it is whole. So it may be killed at
// any time, and may even run twice at once.
#pragma once

#include <optional>

#include "tools/batch/batch.hpp"
#include "tools/cli/interrupt_guard.hpp"

namespace tactus::tools::batch {

struct TaskEnd {
  int status;
  std::string node;
  double seconds;
  std::string message;  ///< the last one, if it has failed
};

/// Leaves its results in output/NAME, in place of older ones, or else in output/failed/NAME. Returns false if
/// it was interrupted, which leaves nothing. The process has to be in the batch's working folder.
bool run_task(const Batch& batch, const Task& task, const std::filesystem::path& scratch,
              const InterruptGuard& interrupts);

/// Returns nothing unless the task has results that this command would make of the files as they are now.
/// Throws an Error if its folder holds something else than results of its input.
std::optional<TaskEnd> find_current_result(const Batch& batch, const Task& task);

/// Returns nothing while the task has not ended in this run.
std::optional<TaskEnd> find_end(const Batch& batch, const Task& task);
void forget_failure(const Batch& batch, const Task& task);

}  // namespace tactus::tools::batch
