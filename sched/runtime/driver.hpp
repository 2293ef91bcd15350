#pragma once

#include "sched/runtime/device_executor.hpp"

namespace tactus::sched {

/// A thread that ends with its graph can be given a lower priority, which cannot be raised again.
enum class ThreadOwner { kCaller, kGraph };

/// Calls the tasks of a run that has entered the executor, each in its turn and on its stream. Whatever they
/// throw fails the run.
void drive(DeviceExecutor& executor, GraphRun& run, const TaskGraph& graph, ThreadOwner owner) noexcept;

}  // namespace tactus::sched
