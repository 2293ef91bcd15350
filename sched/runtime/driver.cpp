#include "sched/runtime/driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "kernels/cpu/cpu_work_items.hpp"
#include "kernels/runtime/profiler_range.hpp"
#include "sched/refusal.hpp"

namespace tactus::sched {
namespace {

/// It is both what the current task sees of the scheduler, and the gate of its stream.
class Driver final : public TaskContext, public Gate {
 public:
  Driver(DeviceExecutor& executor, GraphRun& run, std::size_t reserved_bytes, ThreadOwner owner)
      : executor_(executor),
        run_(run),
        reserved_bytes_(reserved_bytes),
        may_lose_priority_(owner == ThreadOwner::kGraph) {}

  /// Returns false if the run is to end here.
  bool take_step(int index, const Task& task) {
    index_ = index;
    const bool can_begin = attempt(task, [&] {
      executor_.await_turn(run_);
      stream_ = task.stream != nullptr ? task.stream : &assigned_stream();
      held_before_.try_emplace(stream_, stream_->held_bytes());
    });
    if (!can_begin) return false;
    return yields() ? run_yielding(task) : issue(task);
  }

  Stream& stream() override { return *stream_; }
  int device() const override { return executor_.index(); }
  void report_progress(double share) override { executor_.report_progress(run_, index_, share); }

  Permit await_turn() override {
    if (!yields()) return {};
    leave_cores_to_scans();
    return executor_.await_turn(run_);
  }
  void await_gap(Duration length) override {
    if (!yields()) return;
    leave_cores_to_scans();
    executor_.await_gap(run_, length);
  }
  Duration longest_gap() const override { return executor_.longest_gap(run_); }
  void run_in_separate_context(const std::function<void()>& work) override {
    if (executor_.separate_context()) executor_.separate_context()(work);
  }
  void check_memory(std::size_t bytes) const override {
    std::size_t total = 0;
    for (const auto& [stream, before] : held_before_) {
      total += std::max(stream == stream_ ? bytes : stream->held_bytes(), before) - before;
    }
    if (total - std::min(total, reserved_bytes_) <= run_.request.memory_bytes) return;
    throw Refusal(fmt::format("it takes {} bytes of device memory, but its graph's memory_bytes is {}", total,
                              run_.request.memory_bytes));
  }

 private:
  const OrderedTask& step() const { return run_.request.order[index_]; }
  bool yields() const { return step().kind == TaskKind::kYielding; }

  /// A turn covers only a frame's own task. The threads that receive it and send its image need cores too.
  void leave_cores_to_scans() {
    if (!may_lose_priority_ || stream_->device().is_gpu() || !executor_.is_beside_promises(run_.request))
      return;
    may_lose_priority_ = false;
    cpu::give_team_idle_priority();
  }

  Stream& assigned_stream() {
    std::unique_ptr<Stream>& stream = run_.streams[step().stream];
    if (!stream) stream = executor_.streams().take(run_.urgency);
    return *stream;
  }

  template <class Action>
  bool attempt(const Task& task, const Action& action) {
    try {
      action();
      return true;
    } catch (...) {
      executor_.fail(run_, std::current_exception(), fmt::format("the task '{}' ", task.name));
      return false;
    }
  }

  void call(const Task& task) {
    const ProfilerRange range(run_.name + ": " + task.name);
    for (const int earlier : step().waits_for) {
      if (run_.fences[earlier]) run_.fences[earlier]->hold(*stream_);
    }
    stream_->set_gate(this);
    const ScopeExit open([this] { stream_->set_gate(nullptr); });
    if (yields()) leave_cores_to_scans();
    if (!yields() || !task.is_divisible) return task.run(*this);
    stream_->in_pieces([&] { task.run(*this); });
  }

  // A task that throws may have put work on its stream, which has to end before its memory goes.

  bool issue(const Task& task) {
    executor_.begin_issue(run_, index_, *stream_);
    const bool was_called = attempt(task, [&] { call(task); });
    bool has_passed = false;
    const bool is_fenced = attempt(task, [&] {
      std::unique_ptr<Fence> fence = stream_->create_fence();
      fence->place();
      has_passed = fence->has_passed();
      run_.fences[index_] = std::move(fence);
    });
    executor_.end_issue(run_, index_, has_passed);
    return was_called && is_fenced;
  }

  bool run_yielding(const Task& task) {
    executor_.begin_yielding(run_, *stream_);
    const bool was_called = attempt(task, [&] { call(task); });
    const bool has_ended = attempt(task, [&] { stream_->synchronize(); });
    executor_.end_yielding(run_, index_);
    return was_called && has_ended;
  }

  DeviceExecutor& executor_;
  GraphRun& run_;
  std::size_t reserved_bytes_;
  bool may_lose_priority_;
  int index_ = 0;
  Stream* stream_ = nullptr;
  std::map<const Stream*, std::size_t> held_before_;
};

}  // namespace

void drive(DeviceExecutor& executor, GraphRun& run, const TaskGraph& graph, ThreadOwner owner) noexcept {
  Driver driver(executor, run, graph.reserved_bytes, owner);
  const TaskOrder& order = run.request.order;
  for (int index = 0; index < std::ssize(order); ++index) {
    if (!driver.take_step(index, graph.tasks[order[index].task])) return;
  }
}

}  // namespace tactus::sched
