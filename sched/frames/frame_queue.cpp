#include "sched/frames/frame_queue.hpp"

#include <algorithm>
#include <utility>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::sched {
namespace {

constexpr int kRehearsedRuns = 5;
/// Admission allows for frames that take so many times as long as those of the rehearsal.
constexpr double kMargin = 1.2;

/// An older frame may have others behind it, which must reach the queue so that it can be dropped.
constexpr Duration kFresh = std::chrono::milliseconds(1);

/// Returns what `action` throws.
template <class Action>
std::exception_ptr without_lock(std::unique_lock<std::mutex>& lock, const Action& action) {
  lock.unlock();
  const ScopeExit relock([&] { lock.lock(); });
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

void set_profile(const FrameProfile& profile, std::vector<TaskGraph>& graphs) {
  for (TaskGraph& graph : graphs) {
    graph.tasks.front().worst_case_ratio = profile.worst_case_ratio;
    if (profile.needs_pieces) graph.tasks.front().kind = TaskKind::kYielding;
  }
}

}  // namespace

FrameQueue::FrameQueue(Scheduler& scheduler, std::vector<DeviceSet> device_sets, FrameQueueOptions options,
                       NoteDropped note_dropped)
    : scheduler_(scheduler),
      device_sets_(std::move(device_sets)),
      options_(std::move(options)),
      note_dropped_(std::move(note_dropped)),
      pace_(options_.period, options_.deadline, options_.burst) {
  starter_ = std::thread([this] { start_frames(); });
  deliverer_ = std::thread([this] { deliver_images(); });
}

FrameQueue::~FrameQueue() {
  {
    const std::lock_guard lock(mutex_);
    end_scan(nullptr);
  }
  starter_.join();
  deliverer_.join();
}

TaskGraph FrameQueue::graph_on(const DeviceStream& device_stream, Effort effort) const {
  TaskGraph graph{.name = options_.name, .device = device_stream.device};
  if (options_.is_job) {
    graph.add(
        {.name = "frame", .kind = TaskKind::kYielding, .stream = device_stream.stream, .is_divisible = true});
    return graph;
  }
  graph.is_frame = true;
  graph.outwaits_scans = options_.overrun == Overrun::kWait || !options_.period;
  if (!reservations_.empty()) graph.scan = reservations_.at(device_stream.device);
  // Cut frames are measured as a share of full ones, whose cost thus stays current while none runs.
  graph.add({.name = "frame",
             .deadline = pace_.deadline().value_or(kUnhurried),
             .work = effort == Effort::kCut ? cut_work_ : 1,
             .stream = device_stream.stream,
             .is_divisible = true});
  return graph;
}

std::vector<TaskGraph> FrameQueue::graphs_of(int device_set, const std::function<void()>& start,
                                             Effort effort) const {
  std::vector<TaskGraph> graphs;
  for (const DeviceStream& device_stream : device_sets_[device_set])
    graphs.push_back(graph_on(device_stream, effort));
  graphs.back().tasks.front().run = [start](TaskContext& /*context*/) { start(); };
  return graphs;
}

FrameCosts FrameQueue::measure(const Rehearsal& rehearsal) {
  FrameCosts costs{.full = {}, .cut = {}, .load_time = rehearsal.load_time};
  // The first run is cold and may take any time, so it is in pieces. On the CPU, all are.
  if (device_sets_[rehearsal.device_set].front().stream->device().is_gpu())
    costs.in_pieces = time_runs(rehearsal, Effort::kFull, {.needs_pieces = true});
  if (rehearsal.can_cut) costs.cut = time_runs(rehearsal, Effort::kCut, rehearsal.profile);
  costs.full = time_runs(rehearsal, Effort::kFull, rehearsal.profile);
  return costs;
}

Duration FrameQueue::time_runs(const Rehearsal& rehearsal, Effort effort, const FrameProfile& profile) {
  std::vector<TaskGraph> graphs = graphs_of(
      rehearsal.device_set, [&] { rehearsal.start(effort); }, Effort::kFull);
  set_profile(profile, graphs);
  std::vector<Job> later_jobs;
  const ScopeExit end([&] { await(later_jobs); });
  const TaskGraph graph = nest(scheduler_, std::move(graphs), ending_.get_token(), later_jobs);
  try {
    scheduler_.warm_up(graph, kRehearsedRuns, ending_.get_token());
  } catch (const Cancelled&) {
    check();
    throw;
  }
  return std::max(scheduler_.cost(graph, 0, *graph.device).value_or(Duration{}), Duration(1));
}

void FrameQueue::expect_costs(const FrameCosts& costs) {
  const std::lock_guard lock(mutex_);
  costs_ = costs;
  cut_work_ = std::min(1.0, to_ms(costs.cut.value_or(costs.full)) / to_ms(costs.full));
  sought_period_.reset();
  seek_admission();
}

void FrameQueue::run_as_set_up(int device_set, const std::function<void()>& work, bool needs_pieces) {
  std::unique_lock lock(mutex_);
  const bool is_first = images_ <= 1;  // Those take longest, and other scans may be starting too.
  const SetUp set_up{.scan_name = options_.name,
                     .work = work,
                     .is_always_in_pieces = needs_pieces || is_first || options_.is_job,
                     .reservations = reservations_,
                     .stop = ending_.get_token()};
  lock.unlock();
  try {
    run_set_up(scheduler_, device_sets_[device_set], set_up);
  } catch (const Cancelled&) {
    check();
    throw;
  }
}

void FrameQueue::abort(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  end_scan(failure);
}

void FrameQueue::expect_period(Duration period) {
  const std::lock_guard lock(mutex_);
  if (!options_.period) pace_ = {period, options_.deadline, options_.burst};
}

void FrameQueue::seek_admission() {
  if (options_.overrun == Overrun::kWait || !costs_ || !pace_.period()) return;
  if (sought_period_) {
    // A promise also holds for a longer period, and a refusal for a shorter one.
    constexpr double kAlike = 0.96;
    const double ratio = to_ms(*pace_.period()) / to_ms(*sought_period_);
    if (reservations_.empty() ? ratio < 1 / kAlike : ratio > kAlike) return;
    reservations_.clear();
  }
  sought_period_ = pace_.period();
  const ScanDemand demand{.name = options_.name,
                          .period = options_.device_set_spacing * *pace_.period(),
                          .deadline = *pace_.deadline_of(0, static_cast<int>(device_sets_.size())),
                          .cost = scaled(costs_->full + costs_->load_time, kMargin),
                          .cost_in_pieces = scaled(costs_->in_pieces + costs_->load_time, kMargin)};
  try {
    Reservations reservations;
    for (const DeviceSet& device_set : device_sets_) {
      for (const DeviceStream& device_stream : device_set)
        reservations[device_stream.device] = scheduler_.admit(device_stream.device, demand);
    }
    reservations_ = std::move(reservations);
  } catch (const Refusal&) {
    if (options_.period) throw;
  }
}

bool FrameQueue::is_admitted() const {
  const std::lock_guard lock(mutex_);
  return !reservations_.empty();
}

Pace FrameQueue::pace() const {
  const std::lock_guard lock(mutex_);
  return pace_;
}

void FrameQueue::push(std::unique_ptr<QueuedFrame> frame, Time arrival, FrameRole role, int device_set) {
  std::unique_lock lock(mutex_);
  std::optional<FrameEnd> image;
  if (role != FrameRole::kCalibration) {
    // A sender that is made to wait may be a file, whose bursts tell no pace.
    if (options_.overrun == Overrun::kDrop && role != FrameRole::kHeld) pace_.note_arrival(arrival);
    seek_admission();
    if (images_ == 0) first_arrival_ = arrival;
    is_catching_up_ = is_catching_up_ && can_catch_up(arrival);
    if (is_catching_up_ && role == FrameRole::kOrdinary) role = FrameRole::kEssential;
    image.emplace().number = images_++;
    image->arrival = arrival;
    image->queued = Clock::now();
    if (pace_.deadline() && role != FrameRole::kHeld)
      image->deadline = arrival + *pace_.deadline_of(image->number, static_cast<int>(device_sets_.size()));
  }
  may_push_.wait(lock, [&] { return failure_ || make_room(role); });
  if (failure_) {
    if (image) drop(*image, DropCause::kScanEnded);
    std::rethrow_exception(failure_);
  }
  waiting_.push_back({std::move(frame), role, device_set, image});
  const bool is_alone = waiting_.size() == 1 && !is_starting_ && started_.empty() && due_images_ == 0;
  if (options_.starts_at_once && image && is_alone && Clock::now() - arrival < kFresh)
    return start_oldest(lock);
  lock.unlock();
  may_start_.notify_one();
}

bool FrameQueue::can_catch_up(Time arrival) const {
  constexpr double kLeastSpacing = 0.8;  // in periods, on average
  const bool finds_all_done =
      last_delivered_ && last_delivered_->number + 1 == images_ && arrival > last_delivered_->completion;
  if (!costs_ || finds_all_done) return false;
  const std::optional<Duration> period = pace_.period();
  if (!period) return true;
  const bool has_time_to_spare = !reservations_.empty();
  const double paced_frames = std::max(0.0, static_cast<double>(images_) - options_.most_waiting);
  const bool keeps_pace = arrival - first_arrival_ >= scaled(*period, kLeastSpacing * paced_frames);
  const bool falls_behind =
      first_latency_ && Clock::now() - arrival > *first_latency_ + options_.most_waiting * *period;
  return has_time_to_spare && keeps_pace && !falls_behind;
}

bool FrameQueue::make_room(FrameRole for_role) {
  if (std::ssize(waiting_) < options_.most_waiting) return true;
  // Only a newer image may take an image's place.
  if (options_.overrun == Overrun::kWait || for_role == FrameRole::kCalibration) return false;
  const auto oldest = std::find_if(waiting_.begin(), waiting_.end(),
                                   [](const Waiting& frame) { return frame.role == FrameRole::kOrdinary; });
  if (oldest == waiting_.end()) return false;
  drop(*oldest->image, DropCause::kQueueFull);
  waiting_.erase(oldest);
  return true;
}

void FrameQueue::flush() {
  const Time called = Clock::now();
  std::unique_lock lock(mutex_);
  may_push_.wait(lock, [&] { return waiting_.empty() && !is_starting_; });
  release_pending(called);
  may_push_.wait(lock, [&] { return pending_.empty() && !is_starting_ && started_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
}

void FrameQueue::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void FrameQueue::drop(FrameEnd image, DropCause cause) {
  image.outcome = Outcome::kDropped;
  image.cause = cause;
  image.completion = Clock::now();
  note_dropped_(image);
}

void FrameQueue::refuse_frames(const std::exception_ptr& failure) {
  if (!failure_) failure_ = failure;
  for (const Waiting& frame : std::exchange(waiting_, {})) {
    if (frame.image) drop(*frame.image, DropCause::kScanEnded);
  }
  may_push_.notify_all();
}

void FrameQueue::release_pending(Time time) {
  if (due_images_ == std::ssize(pending_) || pending_.empty()) return;
  due_images_ = static_cast<int>(pending_.size());
  releaser_ = pending_.back().end;
  releaser_.arrival = releaser_.queued = std::max(time, releaser_.arrival);
  if (releaser_.deadline) releaser_.deadline = releaser_.arrival + *pace_.deadline();
  may_start_.notify_one();
}

void FrameQueue::end_scan(const std::exception_ptr& failure) {
  refuse_frames(failure);
  ending_.request_stop();
  may_start_.notify_all();
  may_deliver_.notify_all();
}

std::optional<Effort> FrameQueue::choose_effort(const Waiting& frame) const {
  if (options_.overrun == Overrun::kWait || frame.role != FrameRole::kOrdinary || !frame.image->deadline)
    return Effort::kFull;
  const Time deadline = *frame.image->deadline;
  const DeviceSet& device_set = device_sets_[frame.device_set];
  const Duration cost =
      scheduler_.cost(graph_on(device_set.front(), Effort::kFull), 0, device_set.front().device)
          .value_or(Duration{});
  Duration backlog{};
  for (const DeviceStream& device_stream : device_set)
    backlog = std::max(backlog, scheduler_.backlog(device_stream.device, deadline));
  const auto next = std::find_if(waiting_.begin(), waiting_.end(), [&](const Waiting& later) {
    return later.image.has_value() && later.device_set == frame.device_set;
  });
  const Time start = Clock::now() + backlog;
  const Duration cut_cost = scaled(cost, cut_work_);
  std::optional<Effort> effort = sched::choose_effort(
      {start, deadline, next == waiting_.end() ? std::nullopt : next->image->deadline, cost, cut_cost});
  // Every second slice may be late until its volume is due, in turn. Otherwise the same ones are always lost.
  const std::uint64_t number = frame.image->number;
  const bool may_be_late = options_.burst > 1 && (number / options_.burst + number % options_.burst) % 2 == 0;
  if (!effort && may_be_late && start + cut_cost <= frame.image->arrival + *pace_.deadline())
    effort = Effort::kCut;
  return effort && !(costs_ && costs_->cut) ? Effort::kFull : effort;
}

void FrameQueue::start_frames() {
  std::unique_lock lock(mutex_);
  for (;;) {
    may_start_.wait(lock, [&] {
      const bool has_room = std::ssize(started_) < options_.most_started;
      return ending_.stop_requested() ||
             ((!waiting_.empty() || due_images_ > 0) && has_room && !is_starting_);
    });
    if (ending_.stop_requested()) return;
    start_oldest(lock);
  }
}

void FrameQueue::start_oldest(std::unique_lock<std::mutex>& lock) {
  Waiting frame{};
  if (due_images_ > 0) {
    const int device_set = pending_.front().device_set;
    frame = {options_.oldest_image(device_set), FrameRole::kEssential, device_set, releaser_, false};
  } else {
    frame = std::move(waiting_.front());
    waiting_.pop_front();
  }
  may_push_.notify_one();
  is_starting_ = true;
  start(std::move(frame), lock);
  is_starting_ = false;
  may_push_.notify_one();
  may_deliver_.notify_one();
  if (due_images_ > 0) may_start_.notify_one();
}

void FrameQueue::start(Waiting frame, std::unique_lock<std::mutex>& lock) {
  const std::optional<Effort> effort = choose_effort(frame);
  if (!effort) return drop(*frame.image, DropCause::kOverdue);
  std::vector<Job> jobs;
  std::vector<TaskGraph> graphs = graphs_of(
      frame.device_set, [&] { frame.work->start(*effort); }, *effort);
  bool is_loaded = false;
  const std::exception_ptr failure = without_lock(lock, [&] {
    const Time began = Clock::now();
    frame.work->load();
    is_loaded = true;
    if (!frame.image) return;
    frame.image->load_time = Clock::now() - began;
    set_profile(frame.work->profile(), graphs);
    for (TaskGraph& graph : graphs) {
      graph.release = frame.image->arrival;
      if (options_.burst > 1 && graph.is_frame && frame.image->deadline)
        graph.tasks.front().deadline = *frame.image->deadline - frame.image->arrival;
    }
    // The next frame must not follow one that has failed.
    issue_or_throw(scheduler_, nest(scheduler_, std::move(graphs), ending_.get_token(), jobs),
                   ending_.get_token(), jobs);
  });
  if (failure) without_lock(lock, [&] { await(jobs); });
  if (failure) {
    if (frame.image && frame.has_input) drop(*frame.image, DropCause::kScanEnded);
    if (is_loaded || !frame.has_input || pending_.empty()) return end_scan(failure);
    // The frames before one that cannot be loaded still get their images.
    refuse_frames(failure);
    release_pending(Clock::now());
  } else if (frame.image) {
    frame.image->effort = *effort;
    started_.push_back({std::move(frame.work), *frame.image, std::move(jobs)});
    if (options_.oldest_image) look_ahead(frame, started_.back());
  }
}

void FrameQueue::look_ahead(const Waiting& frame, Started& work) {
  const ImageRelease release = work.work->release();
  if (frame.has_input) {
    pending_.push_back({*frame.image, frame.device_set});
    releaser_ = *frame.image;
    due_images_ = release.further_images;
  } else {
    --due_images_;
  }
  // Images that are released together are due a period apart, as they would be if each had its own frame.
  if (releaser_.deadline) *releaser_.deadline += pace_.period().value_or(*pace_.deadline());
  work.gives_image = release.later_frames.has_value();
  if (!work.gives_image) return;
  const FrameEnd& own = pending_.front().end;
  work.image.number = own.number;
  work.image.effort = own.effort;
  work.image.lookahead = {*release.later_frames, work.image.arrival - own.arrival};
  pending_.pop_front();
}

void FrameQueue::deliver_images() {
  std::unique_lock lock(mutex_);
  for (;;) {
    may_deliver_.wait(lock, [&] { return !started_.empty() || (ending_.stop_requested() && !is_starting_); });
    if (started_.empty()) break;
    deliver(started_.front(), lock);
    started_.pop_front();
    may_start_.notify_one();
    may_push_.notify_one();
  }
  for (const Pending& frame : std::exchange(pending_, {})) drop(frame.end, DropCause::kScanEnded);
  may_push_.notify_all();
}

void FrameQueue::deliver(Started& frame, std::unique_lock<std::mutex>& lock) {
  FrameEnd& image = frame.image;
  std::exception_ptr failure = without_lock(lock, [&] {
    // The work itself knows sooner than the scheduler, unless the image before has kept this thread busy.
    frame.work->await();
    const Time now = Clock::now();
    image.completion = std::min(now, frame.jobs.back().status().ended.value_or(now));
  });
  if (options_.delay && frame.gives_image) {
    may_deliver_.wait_until(lock, image.own_arrival() + *options_.delay,
                            [&] { return ending_.stop_requested(); });
  }
  if (failure || has_failed_to_deliver_) {
    if (frame.gives_image) drop(image, DropCause::kScanEnded);
  } else {
    image.outcome = image.deadline && image.completion > *image.deadline ? Outcome::kLate : Outcome::kOnTime;
    if (!first_latency_) first_latency_ = image.completion - image.arrival;
    if (image.deadline && image.outcome == Outcome::kOnTime) is_catching_up_ = false;
    last_delivered_ = image;
    last_delivered_->number = frame.newest_number;
    if (frame.gives_image) failure = without_lock(lock, [&] { frame.work->deliver(image); });
  }
  without_lock(lock, [&] { await(frame.jobs); });
  if (!failure) return;
  has_failed_to_deliver_ = true;
  end_scan(failure);
}

}  // namespace tactus::sched
