#include "sched/policy/agenda.hpp"

#include <algorithm>
#include <utility>

namespace tactus::sched {

Time Agenda::Entry::due(const OrderedTask& step) const {
  const Duration due_after = std::min(step.due_after, most_due_after);
  return due_after == kForever ? Time::max() : request.release + due_after;
}

Duration Agenda::Entry::cost_left() const {
  Duration cost{};
  for (int index = next; index < std::ssize(request.order); ++index) cost += request.order[index].cost;
  return cost;
}

Agenda::Agenda(const AgendaOptions& options)
    : options_(options),
      timetable_(options.delays),
      memory_(options.memory_bytes, options.job_memory_share) {}

void Agenda::add(Request request, Time now) {
  if (request.scan) request.memory_bytes = 0;  // its scan has reserved that
  memory_.check_job(request.memory_bytes);
  Entry entry = make_entry(std::move(request), now);
  if (entry.rank_class == Class::kAdmittedFrame) {
    entry.request.release = timetable_.note_frame(*entry.request.scan, entry.request.release);
    // A backlog of frames that are due already would go before those of every other scan.
    if (entry.request.release + entry.most_due_after < now) demote(entry, now);
  }
  const JobId id = entry.request.id;
  entries_.emplace(id, std::move(entry));
}

Agenda::Entry Agenda::make_entry(Request request, Time now) const {
  Entry entry{.request = std::move(request), .queued_at = now, .waits_since = now};
  const std::optional<ScanId> scan = entry.request.scan;
  if (scan && !entry.request.is_set_up) {
    entry.rank_class = Class::kAdmittedFrame;
    entry.time_left = timetable_.budget(*scan);
    entry.most_due_after = timetable_.deadline(*scan);
  } else if (scan || entry.request.is_frame) {
    entry.rank_class = scan ? Class::kOverrun : Class::kFrame;
    entry.time_left = options_.delays.time_slice;
  }
  return entry;
}

Agenda::Rank Agenda::rank(const Entry& entry) const {
  const Request& request = entry.request;
  if (options_.policy == Policy::kFifo) return {Class::kJob, request.release, 0, request.id};
  // Without a promise, scans take turns. By their deadlines, one that is far behind would keep the device.
  const bool takes_turns = entry.rank_class == Class::kOverrun || entry.rank_class == Class::kFrame;
  if (takes_turns && entry.step().is_divisible) return {entry.rank_class, entry.queued_at, 0, request.id};
  const bool goes_by_deadline = entry.rank_class != Class::kJob || options_.policy != Policy::kFixedPriority;
  return {entry.rank_class, goes_by_deadline ? entry.due(entry.step()) : Time{}, -long{entry.step().priority},
          request.id};
}

TaskKind Agenda::kind_of(const Entry& entry) const {
  const OrderedTask& step = entry.step();
  if (!step.is_divisible || options_.policy == Policy::kFifo || !options_.preempts) return step.kind;
  if (options_.divides_always) return TaskKind::kYielding;
  const std::optional<ScanId> scan = entry.request.scan;
  if (!timetable_.has_other_than(scan)) return step.kind;
  const bool follows_own = std::ranges::any_of(
      in_flight_, [&](const InFlight& other) { return entries_.at(other.job).request.scan == scan; });
  const bool stays_whole = entry.rank_class == Class::kAdmittedFrame && !follows_own &&
                           timetable_.bears_worst_case(*scan, step.worst_case_ratio);
  return stays_whole ? step.kind : TaskKind::kYielding;
}

bool Agenda::is_beside_promises(const Request& request) const {
  return (!request.scan || request.is_set_up) && timetable_.has_other_than(request.scan);
}

bool Agenda::fits_a_gap(const Entry& entry, Time now) const {
  const OrderedTask& step = entry.step();
  const Duration waited = now - entry.waits_since;
  // Only another run can correct an estimate that a few slow ones have spoilt.
  return has_room(entry, now, waited > kPatience ? step.least_cost.value_or(step.cost) : step.cost, waited);
}

void Agenda::charge_turn(Time now) {
  if (!yielding_) return;
  Entry& entry = entries_.at(yielding_->job);
  const Duration time = now - std::exchange(yielding_->begin, now);
  Duration& cost = entry.request.order[yielding_->step].cost;
  cost -= std::min(cost, time);
  entry.time_used += time;
  entry.time_left -= time;
  if (entry.time_left <= Duration::zero()) demote(entry, now);
}

void Agenda::demote(Entry& entry, Time now) const {
  entry.rank_class = entry.rank_class == Class::kAdmittedFrame ? Class::kOverrun : Class::kFrame;
  entry.time_left = options_.delays.time_slice;
  entry.queued_at = now;
}

Agenda::Entry* Agenda::most_urgent(Time now) {
  Entry* best = nullptr;
  for (auto& [id, entry] : entries_) {
    if (entry.is_through() || (best != nullptr && rank(*best) < rank(entry))) continue;
    if (!entry.has_memory && !memory_.has_room_for_job(entry.request.memory_bytes)) continue;
    const bool needs_gap = entry.rank_class != Class::kAdmittedFrame && kind_of(entry) != TaskKind::kYielding;
    if (needs_gap && !fits_a_gap(entry, now)) {
      waits_for_time_ = true;
      continue;
    }
    best = &entry;
  }
  return best;
}

std::optional<Decision> Agenda::decide(Time now) {
  charge_turn(now);
  const auto waits_as_frame = [&](const auto& other) {
    return other.second.rank_class != Class::kJob && !other.second.is_through() &&
           other.first != yielding_->job;
  };
  waits_for_time_ = yielding_ && std::ranges::any_of(entries_, waits_as_frame);
  Entry* entry = most_urgent(now);
  if (entry == nullptr || (yielding_ && yielding_->job == entry->request.id)) return std::nullopt;
  if (yielding_ && options_.preempts) return preempt();
  if (entry->is_issuing) return std::nullopt;

  const TaskKind kind = kind_of(*entry);
  if (kind == TaskKind::kYielding ? may_yield_now(*entry, now) : has_window(kind, now))
    return start(*entry, now);
  waits_for_time_ |= options_.delays.window > Duration::zero();
  return std::nullopt;
}

bool Agenda::may_yield_now(const Entry& entry, Time now) const {
  if (yielding_) return false;
  if (entry.rank_class == Class::kAdmittedFrame) return has_window(TaskKind::kCompute, now);
  return std::ranges::all_of(in_flight_, [&](const InFlight& step) { return is_stuck(step, now); });
}

bool Agenda::is_stuck(const InFlight& step, Time now) const {
  return now - step.issued > step.cost + kPatience && entries_.at(step.job).rank_class != Class::kJob;
}

Decision Agenda::start(Entry& entry, Time now) {
  if (!std::exchange(entry.has_memory, true)) memory_.take_for_job(entry.request.memory_bytes);
  entry.request.order[entry.next].kind = kind_of(entry);
  const InFlight started{entry.request.id, entry.next, entry.step().kind, entry.step().cost, now};
  if (started.kind == TaskKind::kYielding) {
    yielding_ = started;
  } else {
    in_flight_.push_back(started);
    entry.is_issuing = true;
    entry.waits_since = now;
    ++entry.next;
  }
  return {Decision::Action::kStart, started.job, started.step, started.kind};
}

Decision Agenda::preempt() {
  const InFlight turn = *std::exchange(yielding_, std::nullopt);
  return {Decision::Action::kPreempt, turn.job, turn.step};
}

void Agenda::mark_issued(JobId job) { entries_.at(job).is_issuing = false; }

void Agenda::mark_finished(JobId job, int step, Time now) {
  Entry& entry = entries_.at(job);
  const TaskKind kind = entry.request.order[step].kind;
  if (kind == TaskKind::kYielding) {
    charge_turn(now);
    if (yielding_ && yielding_->job == job) yielding_.reset();
    entry.next = std::max(entry.next, step + 1);
    entry.waits_since = now;
  } else {
    const auto is_it = [&](const InFlight& other) { return other.job == job && other.step == step; };
    if (const auto done = std::ranges::find_if(in_flight_, is_it); done != in_flight_.end()) {
      entry.time_used += now - done->begin;
      in_flight_.erase(done);
    }
    for (InFlight& other : in_flight_) {
      if (other.kind == kind) other.begin = now;
    }
  }
  if (entry.request.scan && !entry.request.is_set_up)
    timetable_.note_time(*entry.request.scan, entry.time_used);
}

void Agenda::abandon(JobId job) {
  Entry& entry = entries_.at(job);
  entry.next = static_cast<int>(entry.request.order.size());
  if (yielding_ && yielding_->job == job) yielding_.reset();
}

void Agenda::remove(JobId job) {
  abandon(job);
  std::erase_if(in_flight_, [&](const InFlight& step) { return step.job == job; });
  const auto removed = entries_.extract(job);
  if (removed.mapped().has_memory) memory_.return_from_job(removed.mapped().request.memory_bytes);
}

bool Agenda::has_gap(Time now, Duration length, Duration waited, std::optional<JobId> job) const {
  return job ? has_room(entries_.at(*job), now, length, waited) : has_room({}, now, length, waited);
}

bool Agenda::has_room(const Entry& entry, Time now, Duration length, Duration waited) const {
  if (options_.policy == Policy::kFifo || !options_.preempts) return true;
  if (entry.rank_class == Class::kAdmittedFrame && length <= entry.time_left) return true;
  return timetable_.has_room(now, now + work_left(now) + length, waited, entry.request.scan);
}

Duration Agenda::longest_gap(JobId job) const {
  return timetable_.longest_gap(entries_.at(job).request.scan);
}

bool Agenda::has_window(TaskKind kind, Time now) const {
  // Costs can be wrong, so the steps are counted too.
  constexpr int kMostSteps = 32;
  const auto steps = std::ranges::count_if(
      in_flight_, [&](const InFlight& step) { return step.kind == kind && !is_stuck(step, now); });
  return steps == 0 || (steps < kMostSteps && work_left(kind, now) < options_.delays.window);
}

Duration Agenda::work_left(TaskKind kind, Time now) const {
  Duration left{};
  bool is_oldest = true;
  for (const InFlight& step : in_flight_) {
    if (step.kind != kind || is_stuck(step, now)) continue;
    left += step.cost;
    if (std::exchange(is_oldest, false)) left -= std::min(step.cost, now - step.begin);
  }
  return left;
}

Duration Agenda::work_left(Time now) const {
  return work_left(TaskKind::kCompute, now) + work_left(TaskKind::kCopy, now);
}

Duration Agenda::backlog(Time now, Time deadline) const {
  Duration work = work_left(now);
  for (const auto& [id, entry] : entries_) {
    for (int index = entry.next; index < std::ssize(entry.request.order); ++index) {
      const OrderedTask& step = entry.request.order[index];
      const TaskKind kind = index == entry.next ? kind_of(entry) : step.kind;
      const bool is_short = kind != TaskKind::kYielding || entry.rank_class == Class::kAdmittedFrame;
      if (is_short && entry.due(step) <= deadline) work += step.cost;
    }
  }
  return work;
}

Duration Agenda::added_response_time(const Request& request, Time now) const {
  memory_.check_job(request.memory_bytes);
  const Entry candidate = make_entry(request, now);
  if (candidate.is_through()) return {};
  const bool has_room = memory_.has_room_for_job(request.memory_bytes);
  // It waits for the graphs that go before it, and those that go after it wait for it.
  Duration added = work_left(now) + candidate.cost_left();
  for (const auto& [id, entry] : entries_) {
    if (entry.is_through()) continue;
    if (has_room && rank(candidate) < rank(entry)) {
      added += candidate.cost_left();
    } else {
      added += entry.cost_left();
      if (yielding_ && yielding_->job == id) added -= std::min(yielding_->cost, now - yielding_->begin);
    }
  }
  // Memory that a scan holds comes back at no known time.
  if (!memory_.has_room_beside_scans(request.memory_bytes)) added += std::chrono::hours(24);
  return scaled(added, 1 / (1 - timetable_.load()));
}

}  // namespace tactus::sched
