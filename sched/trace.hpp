#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sched/task_graph.hpp"

namespace tactus::sched {

/// A task on a device, or one turn of a yielding task, as the host saw it. A frame's turns count as compute
/// tasks.
struct Span {
  std::string graph;
  std::string task;
  std::uint64_t job = 0;  ///< graphs are numbered as they come
  TaskKind kind = TaskKind::kCompute;
  int device = 0;
  int row = 0;  ///< spans of one row never overlap; row 0 has the jobs' turns
  Time release;
  Time begin;
  Time end;
  std::optional<Time> deadline;
};

/// Writes the Trace Event format, which Perfetto and Chrome open. `row_names` are for rows that the caller
/// adds.
std::string to_chrome_trace(const std::vector<Span>& spans, const std::vector<Device>& devices,
                            const std::map<int, std::string>& row_names = {});

}  // namespace tactus::sched
