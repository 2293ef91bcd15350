#include "sched/runtime/run.hpp"

#include <algorithm>

namespace tactus::sched {

void GraphRun::note_failure(const std::exception_ptr& failure, const std::string& where) {
  if (error) return;
  error = failure;
  const std::string prefix = (name.empty() ? "" : name + ": ") + where;
  try {
    std::rethrow_exception(failure);
  } catch (const Cancelled&) {
    status.error.clear();
  } catch (const std::exception& cause) {
    status.error = prefix + "failed: " + cause.what();
  } catch (...) {
    status.error = prefix + "failed with an exception of an unknown type";
  }
}

void GraphRun::conclude(Time now) {
  status.ended = now;
  if (!error) {
    status.state = JobState::kDone;
  } else {
    status.state = status.error.empty() ? JobState::kCancelled : JobState::kFailed;
  }
}

double GraphRun::progress() const {
  if (status.state == JobState::kDone) return 1;
  double done_ms = 0;
  double total_ms = 0;
  for (std::size_t step = 0; step < records.size(); ++step) {
    const double weight_ms = to_ms(std::max(request.order[step].cost, Duration(1)));
    done_ms += weight_ms * records[step].progress;
    total_ms += weight_ms;
  }
  return records.empty() ? 0 : done_ms / total_ms;
}

}  // namespace tactus::sched
