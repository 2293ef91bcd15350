#include "sched/runtime/device_executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "sched/refusal.hpp"

namespace tactus::sched {
namespace {

using namespace std::chrono_literals;

/// How often work that is held back for a frame is looked at again, if nothing happens.
constexpr Duration kReviewInterval = 500us;
constexpr Duration kSetUpPatience = 200ms;

AgendaOptions agenda_options(const Device& device, std::size_t memory_bytes,
                             const SchedulerOptions& options) {
  DeviceDelays delays = device.is_gpu() ? DeviceDelays{250us, 150us, 5ms} : DeviceDelays{0us, 1ms, 50ms};
  delays.window = options.window.value_or(delays.window);
  return {.policy = options.policy,
          .preempts = options.preempts,
          .delays = delays,
          .memory_bytes = memory_bytes,
          .job_memory_share = options.job_memory_share,
          .divides_always = delays.window == Duration::zero() && !device.is_gpu()};
}

/// Leaves the driver's locks to the threads that launch work. A sleep would be ten times as long.
void pause_briefly() {
  for (const Time end = Clock::now() + 4us; Clock::now() < end;) std::this_thread::yield();
}

}  // namespace

DeviceExecutor::DeviceExecutor(int index, const Device& device, std::size_t memory_bytes,
                               const SchedulerOptions& options, SeparateContext separate_context)
    : index_(index),
      most_spans_(options.trace_spans),
      separate_context_(std::move(separate_context)),
      streams_(device, options),
      agenda_(agenda_options(device, memory_bytes, options)),
      revoker_(device),
      watcher_([this] { watch(); }) {}

DeviceExecutor::~DeviceExecutor() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  needs_watching_.notify_one();
  watcher_.join();
}

std::optional<Duration> DeviceExecutor::cost(const CostTable::Key& key, double work) const {
  const std::lock_guard lock(mutex_);
  return costs_.estimate(key, work);
}

Duration DeviceExecutor::least_cost(const CostTable::Key& key, double work) const {
  const std::lock_guard lock(mutex_);
  return costs_.least(key, work);
}

void DeviceExecutor::forget_cost(const CostTable::Key& key) {
  const std::lock_guard lock(mutex_);
  costs_.forget(key);
}

std::vector<Span> DeviceExecutor::trace(Time since) const {
  // In pieces, so that no frame waits for the whole copy.
  constexpr std::uint64_t kPiece = 64;
  std::unique_lock lock(mutex_);
  const std::vector<Span> under_way = spans_under_way();
  const std::uint64_t end = spans_added_;
  const std::size_t count =
      spans_.end() -
      std::partition_point(spans_.begin(), spans_.end(), [&](const Span& span) { return span.end <= since; });
  std::vector<Span> spans;
  for (std::uint64_t next = end - count; next < end;) {
    lock.unlock();
    spans.reserve(count + under_way.size());
    lock.lock();
    const std::uint64_t oldest = spans_added_ - spans_.size();
    next = std::max(next, oldest);
    for (const std::uint64_t last = std::min(end, next + kPiece); next < last; ++next)
      spans.push_back(spans_[next - oldest]);
  }
  lock.unlock();
  spans.insert(spans.end(), under_way.begin(), under_way.end());
  return spans;
}

Duration DeviceExecutor::stalled_for() const {
  const std::lock_guard lock(mutex_);
  Duration longest{};
  for (const InFlight& step : in_flight_)
    longest =
        std::max(longest, step.watched != nullptr ? Clock::now() - step.begin : step.stream->time_in_wait());
  for (const auto& [id, run] : runs_) {
    if (run->yielding_stream != nullptr) longest = std::max(longest, run->yielding_stream->time_in_wait());
  }
  return longest;
}

bool DeviceExecutor::is_beside_promises(const Request& request) const {
  const std::lock_guard lock(mutex_);
  return agenda_.is_beside_promises(request);
}

void DeviceExecutor::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (const auto& [id, run] : runs_) stop(*run);
}

void DeviceExecutor::await_empty() {
  std::unique_lock lock(mutex_);
  while (!runs_.empty()) {
    const std::shared_ptr<GraphRun> run = runs_.begin()->second;
    run->changed.wait(lock, [&] { return run->status.ended.has_value(); });
  }
}

void DeviceExecutor::enter(const std::shared_ptr<GraphRun>& run) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) throw Cancelled();
  agenda_.add(run->request, Clock::now());
  run->status.device = index_;
  runs_.emplace(run->request.id, run);
  advance();
}

Permit DeviceExecutor::await_turn(GraphRun& run) {
  std::unique_lock lock(mutex_);
  return await_turn(run, lock);
}

Permit DeviceExecutor::await_turn(GraphRun& run, std::unique_lock<std::mutex>& lock) {
  run.changed.wait(lock, [&] { return run.is_stopping || run.turn; });
  if (run.is_stopping) throw Cancelled();
  return run.turn->permit;
}

void DeviceExecutor::await_gap(GraphRun& run, Duration length) {
  std::unique_lock lock(mutex_);
  for (const Time since = Clock::now();; run.changed.wait_for(lock, kReviewInterval)) {
    await_turn(run, lock);
    const Time now = Clock::now();
    // Many scans may leave no gap at all, and then a set-up has to make do with their slack.
    if (run.request.is_set_up && now - since > kSetUpPatience)
      length = std::min(length, agenda_.timetable().slack());
    if (agenda_.has_gap(now, length, now - since, run.request.id)) return;
    if (run.outwaits_scans) continue;
    // While it waits, it keeps every other yielding task waiting too.
    if (const Duration slack = agenda_.timetable().slack(); length > slack && now - since > kPatience) {
      throw Refusal(
          fmt::format("it needs {:.3g} ms without a break, and the scans on the device can wait {:.3g} ms",
                      to_ms(length), to_ms(slack)));
    }
  }
}

Duration DeviceExecutor::longest_gap(const GraphRun& run) const {
  const std::lock_guard lock(mutex_);
  return agenda_.longest_gap(run.request.id);
}

void DeviceExecutor::report_progress(GraphRun& run, int step, double share) {
  const std::lock_guard lock(mutex_);
  if (!std::isnan(share)) run.records[step].progress = std::clamp(share, 0.0, 1.0);
}

void DeviceExecutor::begin_issue(GraphRun& run, int step, const Stream& stream) {
  const std::lock_guard lock(mutex_);
  const auto before = std::ranges::find(in_flight_, &stream, &InFlight::stream);
  const int row = before != in_flight_.end() ? before->row : free_row();
  in_flight_.push_back({&run, step, &stream, row, Clock::now()});
  ++run.steps_in_flight;
  run.turn.reset();
}

void DeviceExecutor::end_issue(GraphRun& run, int step, bool passed) {
  const std::lock_guard lock(mutex_);
  agenda_.mark_issued(run.request.id);
  const auto issued = std::find_if(in_flight_.begin(), in_flight_.end(), [&](const InFlight& other) {
    return other.run == &run && other.step == step;
  });
  // Steps end in the order of their stream, so this one must not overtake those that are being watched.
  const bool is_watching = std::any_of(in_flight_.begin(), in_flight_.end(),
                                       [](const InFlight& other) { return other.watched != nullptr; });
  if (!run.fences[step] || (passed && !is_watching)) {
    finish(issued);
  } else {
    issued->watched = run.fences[step].get();
    needs_watching_.notify_one();
  }
  advance();
}

void DeviceExecutor::begin_yielding(GraphRun& run, const Stream& stream) {
  const std::lock_guard lock(mutex_);
  run.yielding_stream = &stream;
}

void DeviceExecutor::end_yielding(GraphRun& run, int step) {
  const std::lock_guard lock(mutex_);
  run.yielding_stream = nullptr;
  if (run.turn) end_turn(run);
  note_result(run, step, std::exchange(run.earlier_turns, {}), Clock::now());
  advance();
}

void DeviceExecutor::fail(GraphRun& run, const std::exception_ptr& error, const std::string& where) {
  const std::lock_guard lock(mutex_);
  run.note_failure(error, where);
  stop(run);
  advance();
}

void DeviceExecutor::await_steps_in_flight(GraphRun& run) {
  std::unique_lock lock(mutex_);
  run.changed.wait(lock, [&] { return run.steps_in_flight == 0; });
}

void DeviceExecutor::leave(GraphRun& run) {
  const std::lock_guard lock(mutex_);
  run.driver_has_left = true;
  retire_if_over(run);
  advance();
}

JobStatus DeviceExecutor::status(const GraphRun& run) const {
  const std::lock_guard lock(mutex_);
  JobStatus status = run.status;
  status.progress = run.progress();
  return status;
}

bool DeviceExecutor::await_end(GraphRun& run, std::optional<Duration> patience) {
  std::unique_lock lock(mutex_);
  const auto has_ended = [&] { return run.status.ended.has_value(); };
  if (patience) return run.changed.wait_for(lock, std::min(*patience, kForever), has_ended);
  run.changed.wait(lock, has_ended);
  return true;
}

void DeviceExecutor::cancel(GraphRun& run) {
  const std::lock_guard lock(mutex_);
  if (run.status.ended) return;
  stop(run);
  advance();
}

void DeviceExecutor::advance() {
  const bool was_watched = agenda_.waits_for_time();
  while (const std::optional<Decision> decision = agenda_.decide(Clock::now())) {
    GraphRun& run = *runs_.at(decision->job);
    if (decision->action == Decision::Action::kPreempt) {
      ++run.status.preemptions;
      take_turn_away(run);
      continue;
    }
    const Time now = Clock::now();
    // A driver that has begun reads the kind without the mutex.
    if (TaskKind& kind = run.request.order[decision->step].kind; kind != decision->kind)
      kind = decision->kind;
    run.turn = {decision->step, now, revoker_.grant(), run.is_job() ? 0 : free_row()};
    run.status.state = JobState::kRunning;
    if (!run.status.started) run.status.started = now;
    run.changed.notify_all();
  }
  if (agenda_.waits_for_time() && !was_watched) needs_watching_.notify_one();
}

int DeviceExecutor::free_row() const {
  int row = 1;
  while (std::ranges::count(in_flight_, row, &InFlight::row) > 0) ++row;
  return row;
}

void DeviceExecutor::end_turn(GraphRun& run) {
  const Turn turn = *std::exchange(run.turn, std::nullopt);
  const Time now = Clock::now();
  run.earlier_turns += now - turn.began;
  add_span(span_of(run, turn.step, turn.row, turn.began, now));
}

void DeviceExecutor::take_turn_away(GraphRun& run) {
  try {
    revoker_.revoke();
  } catch (const Error&) {
    run.note_failure(std::current_exception());
    run.is_stopping = true;
  }
  end_turn(run);
}

void DeviceExecutor::stop(GraphRun& run) {
  run.is_stopping = true;
  agenda_.abandon(run.request.id);
  if (run.turn && run.request.order[run.turn->step].kind == TaskKind::kYielding) take_turn_away(run);
  run.changed.notify_all();
}

void DeviceExecutor::finish(Steps::iterator step) {
  const InFlight done = *step;
  in_flight_.erase(step);
  GraphRun& run = *done.run;
  const Time now = Clock::now();
  for (InFlight& other : in_flight_) {
    const std::vector<int>& awaited = other.run->request.order[other.step].waits_for;
    const bool has_awaited = other.run == &run && std::count(awaited.begin(), awaited.end(), done.step) > 0;
    if (has_awaited || other.stream == done.stream) other.begin = now;
  }
  add_span(span_of(run, done.step, done.row, done.begin, now));
  note_result(run, done.step, now - done.begin, now);
  if (--run.steps_in_flight == 0) run.changed.notify_all();
  retire_if_over(run);
}

void DeviceExecutor::note_result(GraphRun& run, int step, Duration time, Time now) {
  agenda_.mark_finished(run.request.id, step, now);
  if (run.error) return;
  TaskRecord& record = run.records[step];
  record.progress = 1;
  if (record.measured_work) costs_.record({run.name, record.name}, *record.measured_work, time);
  if (record.deadline)
    run.status.lateness = std::max(run.status.lateness.value_or(Duration::min()), now - *record.deadline);
}

Span DeviceExecutor::span_of(const GraphRun& run, int step, int row, Time begin, Time end) const {
  const TaskRecord& record = run.records[step];
  TaskKind kind = run.request.order[step].kind;
  if (kind == TaskKind::kYielding && !run.is_job()) kind = TaskKind::kCompute;
  return {run.name, record.name,         run.request.id, kind, index_,
          row,      run.request.release, begin,          end,  record.deadline};
}

void DeviceExecutor::add_span(Span span) {
  spans_.push_back(std::move(span));
  ++spans_added_;
  if (spans_.size() > most_spans_) spans_.pop_front();
}

std::vector<Span> DeviceExecutor::spans_under_way() const {
  const Time now = Clock::now();
  std::vector<Span> spans;
  std::set<int> rows;  // a step behind another on its stream has not begun
  for (const InFlight& step : in_flight_) {
    if (rows.insert(step.row).second)
      spans.push_back(span_of(*step.run, step.step, step.row, step.begin, now));
  }
  for (const auto& [id, run] : runs_) {
    if (run->turn && run->request.order[run->turn->step].kind == TaskKind::kYielding)
      spans.push_back(span_of(*run, run->turn->step, run->turn->row, run->turn->began, now));
  }
  return spans;
}

void DeviceExecutor::retire_if_over(GraphRun& run) {
  if (!run.driver_has_left || run.steps_in_flight > 0) return;
  const JobId id = run.request.id;
  agenda_.remove(id);
  run.fences.clear();
  for (std::unique_ptr<Stream>& stream : run.streams) {
    if (stream) streams_.give_back(std::move(stream), run.urgency);
  }
  run.conclude(Clock::now());
  run.changed.notify_all();
  runs_.erase(id);
}

void DeviceExecutor::watch() {
  std::vector<Steps::iterator> steps;
  std::unique_lock lock(mutex_);
  while (!is_ending_) {
    steps.clear();
    for (auto step = in_flight_.begin(); step != in_flight_.end(); ++step) {
      if (step->watched != nullptr) steps.push_back(step);
    }
    if (!steps.empty()) {
      poll(lock, steps);
    } else if (agenda_.waits_for_time()) {
      needs_watching_.wait_for(lock, kReviewInterval);
    } else {
      needs_watching_.wait(lock);
    }
    advance();
  }
}

void DeviceExecutor::poll(std::unique_lock<std::mutex>& lock, const std::vector<Steps::iterator>& steps) {
  // Only this thread ends a watched step, so they stay while the mutex is free. Asking the newest first keeps
  // a step from being seen to end before the one ahead of it.
  std::vector<std::pair<Steps::iterator, std::exception_ptr>> ended;
  lock.unlock();
  std::for_each(steps.rbegin(), steps.rend(), [&](Steps::iterator step) {
    try {
      if (step->watched->has_passed()) ended.emplace(ended.begin(), step, nullptr);
    } catch (const Error&) {
      ended.emplace(ended.begin(), step, std::current_exception());
    }
  });
  if (ended.empty()) pause_briefly();
  lock.lock();
  for (const auto& [step, failure] : ended) {
    if (failure) {
      step->run->note_failure(failure);
      stop(*step->run);
    }
    finish(step);
  }
}

}  // namespace tactus::sched
