// One device's policy, as a state machine without threads, streams or a clock: it is told what has happened
// and when, and asked what to do. tests/sched/virtual_device.hpp runs it in virtual time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "sched/policy/memory_budget.hpp"
#include "sched/policy/task_order.hpp"
#include "sched/policy/timetable.hpp"

namespace tactus::sched {

/// Ids rise with the time of submission.
using JobId = std::uint64_t;

struct Request {
  JobId id = 0;
  TaskOrder order;
  Time release;
  std::size_t memory_bytes = 0;
  std::optional<ScanId> scan = {};
  bool is_frame = false;
  bool is_set_up = false;
};

struct Decision {
  enum class Action { kStart, kPreempt };  // to start a preempted step is to resume it
  Action action;
  JobId job;
  int step;
  TaskKind kind = TaskKind::kYielding;  ///< as which it runs; a divisible step's is only chosen now
};

struct AgendaOptions {
  Policy policy = Policy::kLatestDeadlineFirst;
  bool preempts = true;
  DeviceDelays delays = {};
  std::size_t memory_bytes = 0;
  double job_memory_share = 1;
  bool divides_always = false;  ///< where pieces cost no time
};

class Agenda {
 public:
  explicit Agenda(const AgendaOptions& options);

  Timetable& timetable() { return timetable_; }
  MemoryBudget& memory() { return memory_; }

  /// Merges a graph in. Throws Refusal.
  void add(Request request, Time now);
  /// Call it until it returns nothing, after every event and as time passes.
  std::optional<Decision> decide(Time now);
  /// A compute or copy step is on its stream, and its graph is free for the next.
  void mark_issued(JobId job);
  void mark_finished(JobId job, int step, Time now);
  /// No further step of the graph starts.
  void abandon(JobId job);
  /// Call it once nothing of the graph is left on the device.
  void remove(JobId job);

  /// Whether a decision can come from the passing of time alone.
  bool waits_for_time() const { return waits_for_time_; }
  /// Whether there is room for a slice of a graph's yielding step, or for work that has yet to come.
  bool has_gap(Time now, Duration length, Duration waited, std::optional<JobId> job = {}) const;
  /// See Timetable::longest_gap.
  Duration longest_gap(JobId job) const;
  /// Whether a graph has no promise, and could take time from a scan that has one.
  bool is_beside_promises(const Request& request) const;
  /// Returns the work on the device, and the waiting steps that are due by `deadline` and are no long jobs.
  Duration backlog(Time now, Time deadline) const;
  /// Returns by how much a graph would raise the sum of all graphs' response times here. Throws Refusal.
  Duration added_response_time(const Request& request, Time now) const;

 private:
  /// kOverrun is for the first time slice of an admitted scan's work that has no promise.
  enum class Class { kAdmittedFrame, kOverrun, kFrame, kJob };
  struct Entry {
    Request request;
    Class rank_class = Class::kJob;
    Duration time_left = kForever;  ///< of its yielding steps, until it has to let others go first
    Time queued_at = {};            ///< when it came, or used up its latest time slice
    Duration time_used{};
    Duration most_due_after = kForever;
    int next = 0;
    Time waits_since = {};
    bool is_issuing = false;
    bool has_memory = false;

    bool is_through() const { return next == std::ssize(request.order); }
    const OrderedTask& step() const { return request.order[next]; }
    Time due(const OrderedTask& step) const;
    Duration cost_left() const;
  };
  struct InFlight {
    JobId job;
    int step;
    TaskKind kind;
    Duration cost;
    Time begin;
    Time issued = begin;
  };
  /// The least rank goes first.
  using Rank = std::tuple<Class, Time, long, JobId>;

  Entry make_entry(Request request, Time now) const;
  Rank rank(const Entry& entry) const;
  TaskKind kind_of(const Entry& entry) const;
  bool has_room(const Entry& entry, Time now, Duration length, Duration waited) const;
  /// Charges the yielding step for its turn so far.
  void charge_turn(Time now);
  /// Puts it at the end of the next lower class of frames.
  void demote(Entry& entry, Time now) const;
  bool may_yield_now(const Entry& entry, Time now) const;
  /// Whether it is a frame that is long overdue. It then holds up nothing else.
  bool is_stuck(const InFlight& step, Time now) const;
  bool fits_a_gap(const Entry& entry, Time now) const;
  Entry* most_urgent(Time now);
  Decision start(Entry& entry, Time now);
  Decision preempt();
  bool has_window(TaskKind kind, Time now) const;
  /// Estimates from their costs what is left of the steps in flight.
  Duration work_left(TaskKind kind, Time now) const;
  Duration work_left(Time now) const;

  AgendaOptions options_;
  Timetable timetable_;
  MemoryBudget memory_;
  std::map<JobId, Entry> entries_;
  std::vector<InFlight> in_flight_;   ///< in the order of issue
  std::optional<InFlight> yielding_;  ///< the yielding step that has its turn
  bool waits_for_time_ = false;
};

}  // namespace tactus::sched
