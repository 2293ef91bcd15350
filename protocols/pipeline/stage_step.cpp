#include "protocols/pipeline/stage_step.hpp"

#include <algorithm>

#include "sched/time.hpp"

namespace tactus::protocols {

void run_in_gaps(Stream& stream, StageStep& step) {
  constexpr std::chrono::microseconds kGuess{250};
  if (step.run_yielding) return step.run_yielding();
  if (!step.has_unknown_kernel) return stream.in_pieces(step.enqueue);
  // A first run may have had to load its code.
  stream.in_gap(step.timed_runs < 2 ? kGuess : step.shortest_run, [&] {
    const sched::Time began = sched::Clock::now();
    step.enqueue();
    stream.synchronize();
    step.shortest_run = std::min<std::chrono::nanoseconds>(step.shortest_run, sched::Clock::now() - began);
    step.timed_runs = std::min(step.timed_runs + 1, 2);
  });
}

}  // namespace tactus::protocols
