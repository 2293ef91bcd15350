// One device at work: it carries out its Agenda's decisions. It calls no task itself. Each graph has a
// driver, which is a thread that waits here for each step's turn, and one watcher finds out when steps have
// ended.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "kernels/runtime/revoker.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "sched/policy/cost_table.hpp"
#include "sched/runtime/run.hpp"
#include "sched/runtime/stream_pool.hpp"
#include "sched/trace.hpp"

namespace tactus::sched {

class DeviceExecutor {
 public:
  DeviceExecutor(int index, const Device& device, std::size_t memory_bytes, const SchedulerOptions& options,
                 SeparateContext separate_context);
  /// No run may be left.
  ~DeviceExecutor();

  int index() const { return index_; }
  StreamPool& streams() { return streams_; }
  const SeparateContext& separate_context() const { return separate_context_; }

  /// Calls `use` with the agenda, and then acts on any change.
  template <class Use>
  auto with_agenda(const Use& use) {
    const std::lock_guard lock(mutex_);
    const ScopeExit act([this] { advance(); });
    return use(agenda_);
  }
  std::optional<Duration> cost(const CostTable::Key& key, double work) const;
  Duration least_cost(const CostTable::Key& key, double work) const;
  void forget_cost(const CostTable::Key& key);
  /// The spans that end after `since`. What is under way ends now.
  std::vector<Span> trace(Time since) const;
  /// See Scheduler::stalled_for.
  Duration stalled_for() const;
  bool is_beside_promises(const Request& request) const;
  /// Cancels every run, later ones too.
  void close();
  void await_empty();

  // A run's driver calls these. Waiting for a turn throws Cancelled if the run has been cancelled or has
  // failed.

  /// Throws Refusal.
  void enter(const std::shared_ptr<GraphRun>& run);
  Permit await_turn(GraphRun& run);
  void await_gap(GraphRun& run, Duration length);
  Duration longest_gap(const GraphRun& run) const;
  void report_progress(GraphRun& run, int step, double share);
  /// These two enclose the host's part of a compute or copy step. If it has not `passed` then, its fence is
  /// watched.
  void begin_issue(GraphRun& run, int step, const Stream& stream);
  void end_issue(GraphRun& run, int step, bool passed);
  void begin_yielding(GraphRun& run, const Stream& stream);
  void end_yielding(GraphRun& run, int step);
  void fail(GraphRun& run, const std::exception_ptr& error, const std::string& where);
  void await_steps_in_flight(GraphRun& run);
  void leave(GraphRun& run);

  // A run's Job calls these.

  JobStatus status(const GraphRun& run) const;
  bool await_end(GraphRun& run, std::optional<Duration> patience);
  void cancel(GraphRun& run);

 private:
  struct InFlight {
    GraphRun* run;
    int step;
    const Stream* stream;
    int row;
    Time begin;
    Fence* watched = nullptr;
  };
  using Steps = std::list<InFlight>;

  // These need the mutex.
  void advance();
  int free_row() const;
  Permit await_turn(GraphRun& run, std::unique_lock<std::mutex>& lock);
  void end_turn(GraphRun& run);
  void take_turn_away(GraphRun& run);
  void stop(GraphRun& run);
  void finish(Steps::iterator step);
  void note_result(GraphRun& run, int step, Duration time, Time now);
  Span span_of(const GraphRun& run, int step, int row, Time begin, Time end) const;
  void add_span(Span span);
  std::vector<Span> spans_under_way() const;
  void retire_if_over(GraphRun& run);

  void watch();
  void poll(std::unique_lock<std::mutex>& lock, const std::vector<Steps::iterator>& steps);

  int index_;
  std::size_t most_spans_;
  SeparateContext separate_context_;
  StreamPool streams_;

  mutable std::mutex mutex_;
  Agenda agenda_;
  CostTable costs_;
  Revoker revoker_;
  std::map<JobId, std::shared_ptr<GraphRun>> runs_;
  Steps in_flight_;
  std::deque<Span> spans_;
  std::uint64_t spans_added_ = 0;
  bool is_closed_ = false;
  bool is_ending_ = false;
  std::condition_variable needs_watching_;
  std::thread watcher_;
};

}  // namespace tactus::sched
