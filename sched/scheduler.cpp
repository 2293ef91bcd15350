#include "sched/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <system_error>
#include <thread>

#include "sched/policy/placement.hpp"
#include "sched/runtime/driver.hpp"

namespace tactus::sched {

class Reservation {
 public:
  Reservation(std::shared_ptr<DeviceExecutor> on, const ScanDemand& demand)
      : executor(std::move(on)),
        deadline(demand.deadline),
        id(executor->with_agenda([&](Agenda& agenda) { return agenda.timetable().admit(demand); })) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() {
    executor->with_agenda([&](Agenda& agenda) { agenda.timetable().dismiss(id); });
  }

  const std::shared_ptr<DeviceExecutor> executor;
  const Duration deadline;
  const ScanId id;
};

class Scheduler::Core {
 public:
  Core(std::vector<Device> some_devices, const SchedulerOptions& options)
      : devices(std::move(some_devices)), policy_(options.policy), most_jobs_(options.most_jobs) {
    if (devices.empty()) throw UsageError("a scheduler needs at least one device");
    if (!(options.job_memory_share >= 0 && options.job_memory_share <= 1))
      throw UsageError("job_memory_share must be from 0 to 1");
    for (const Device& device : devices) {
      SeparateContext context = options.expects_many_scans ? open_separate_context(device) : nullptr;
      const std::size_t share = memory_bytes(device) / std::count(devices.begin(), devices.end(), device);
      executors.push_back(std::make_shared<DeviceExecutor>(
          executors.size(), device, options.memory_bytes.value_or(share), options, std::move(context)));
    }
  }

  const std::shared_ptr<DeviceExecutor>& executor(int device) const {
    if (device < 0 || device >= std::ssize(executors)) {
      throw UsageError(fmt::format("there is no device {}; the scheduler has {}", device, executors.size()));
    }
    return executors[device];
  }

  std::optional<Duration> cost(const TaskGraph& graph, const Task& task, int device) const {
    if (task.costs.size() > 1 && task.costs.size() != executors.size()) {
      throw Error(fmt::format("the task '{}' has {} costs for {} devices", task.name, task.costs.size(),
                              executors.size()));
    }
    const std::shared_ptr<DeviceExecutor>& on = executor(device);
    if (!task.costs.empty()) return task.costs[task.costs.size() > 1 ? device : 0];
    return on->cost({graph.name, task.name}, task.work);
  }

  /// Returns nothing if the graph may run anywhere.
  std::optional<int> required_device(const TaskGraph& graph) const {
    std::optional<int> device = graph.device;
    if (graph.scan) {
      device = graph.scan->executor->index();
      if (executor(*device) != graph.scan->executor)
        throw Error("its scan was admitted by another scheduler");
    }
    for (const Task& task : graph.tasks) {
      if (task.stream == nullptr) continue;
      if (!device)
        device = std::find(devices.begin(), devices.end(), task.stream->device()) - devices.begin();
      if (*device < 0 || *device >= std::ssize(devices) || devices[*device] != task.stream->device()) {
        throw Error(fmt::format("the stream of the task '{}' is not on the graph's device", task.name));
      }
    }
    return device;
  }

  void check_fits_beside_scans(const TaskGraph& graph, int device) const {
    const Duration slack =
        executor(device)->with_agenda([](Agenda& agenda) { return agenda.timetable().slack(); });
    for (const Task& task : graph.tasks) {
      const Duration time = cost(graph, task, device).value_or(Duration{});
      if (graph.scan || task.kind == TaskKind::kYielding || task.is_divisible || time <= slack) continue;
      throw Refusal(fmt::format(
          "{} is refused: its task '{}' takes {:.3g} ms, and the scans on the device can wait {:.3g} ms",
          graph.name, task.name, to_ms(time), to_ms(slack)));
    }
  }

  Job submit(TaskGraph graph) {
    const std::lock_guard lock(submission_);
    drivers_.remove_if([](const Driven& driven) { return driven.job.status().ended.has_value(); });
    const auto run = std::make_shared<GraphRun>();
    const std::shared_ptr<DeviceExecutor> on = enter(graph, run, drivers_.size());
    if (!on) return {executors.front(), run};
    Job job(on, run);
    try {
      drivers_.push_back({job, {}});
      drivers_.back().thread =
          std::async(std::launch::async, [&executor = *on, run, graph = std::move(graph)]() mutable {
            drive(executor, *run, graph, ThreadOwner::kGraph);
            executor.await_steps_in_flight(*run);
            graph = {};  // what its tasks hold is free by the time that its memory is given to another
            executor.leave(*run);
          });
    } catch (const std::exception&) {
      on->fail(*run, std::current_exception(), "starting its thread ");
      on->leave(*run);
    }
    return job;
  }

  Job issue(const TaskGraph& graph, const std::stop_token& stop) {
    const auto run = std::make_shared<GraphRun>();
    const std::shared_ptr<DeviceExecutor> on = enter(graph, run, std::nullopt);
    if (!on) return {executors.front(), run};
    {
      const std::stop_callback cancel(stop, [&] { on->cancel(*run); });
      if (needs_own_thread(graph, *run, *on)) {
        drive_on_own_thread(*on, *run, graph);
      } else {
        drive(*on, *run, graph, ThreadOwner::kCaller);
      }
    }
    on->leave(*run);
    return {on, run};
  }

  const std::vector<Device> devices;
  std::vector<std::shared_ptr<DeviceExecutor>> executors;

 private:
  struct Driven {
    Job job;
    std::future<void> thread;
  };

  /// On the CPU, divisible work without a promise gets a lower priority once it meets an admitted scan. Work
  /// of unknown length may last until one comes.
  bool needs_own_thread(const TaskGraph& graph, const GraphRun& run, const DeviceExecutor& on) const {
    if (devices[on.index()].is_gpu() || (graph.scan && !graph.is_set_up)) return false;
    return std::ranges::any_of(graph.tasks, [&](const Task& task) {
      return task.is_divisible && (on.is_beside_promises(run.request) || !cost(graph, task, on.index()));
    });
  }

  static void drive_on_own_thread(DeviceExecutor& on, GraphRun& run, const TaskGraph& graph) {
    try {
      std::jthread([&] { drive(on, run, graph, ThreadOwner::kGraph); }).join();
    } catch (const std::system_error&) {
      on.fail(run, std::current_exception(), "starting its thread ");
    }
  }

  /// Returns null, with the run failed, if it cannot.
  std::shared_ptr<DeviceExecutor> enter(const TaskGraph& graph, const std::shared_ptr<GraphRun>& run,
                                        std::optional<std::size_t> unfinished_jobs) {
    run->name = graph.name;
    try {
      if (unfinished_jobs && *unfinished_jobs >= most_jobs_) {
        throw Refusal(
            fmt::format("{} jobs are unfinished, which is the limit; submit it later", *unfinished_jobs));
      }
      run->request = {++submitted_, order_tasks(graph, policy_), graph.release.value_or(Clock::now()),
                      graph.memory_bytes};
      if (graph.scan) run->request.scan = graph.scan->id;
      run->request.is_frame = graph.is_frame || graph.is_set_up;
      run->request.is_set_up = graph.is_set_up;
      run->outwaits_scans = graph.outwaits_scans;
      const std::optional<int> required = required_device(graph);
      const int device = required ? *required : place(graph, run->request);
      set_costs(graph, device, run->request.order);
      describe_steps(graph, *run);
      executor(device)->enter(run);
      return executor(device);
    } catch (const Error&) {
      run->note_failure(std::current_exception());
      run->conclude(Clock::now());
      return nullptr;
    }
  }

  int place(const TaskGraph& graph, Request request) const {
    return sched::place(static_cast<int>(executors.size()), [&](int device) {
      set_costs(graph, device, request.order);
      return executors[device]->with_agenda(
          [&](Agenda& agenda) { return agenda.added_response_time(request, Clock::now()); });
    });
  }

  /// A task that has not run on a device is taken to be as fast there as on another.
  void set_costs(const TaskGraph& graph, int device, TaskOrder& order) const {
    for (OrderedTask& step : order) {
      const Task& task = graph.tasks[step.task];
      std::optional<Duration> known = cost(graph, task, device);
      for (int other = 0; !known && other < std::ssize(executors); ++other) known = cost(graph, task, other);
      const Duration guess = from_ms(task.kind == TaskKind::kYielding ? 1000 : 0.1);
      step.cost = std::min<Duration>(known.value_or(guess), std::chrono::hours(24));
      if (task.costs.empty())
        step.least_cost = executor(device)->least_cost({graph.name, task.name}, task.work);
    }
  }

  static void describe_steps(const TaskGraph& graph, GraphRun& run) {
    bool has_deadline = false;
    bool yields = false;
    for (const OrderedTask& step : run.request.order) {
      const Task& task = graph.tasks[step.task];
      Duration due_after = std::clamp(task.deadline.value_or(kForever), -kForever, kForever);
      if (graph.scan) due_after = std::min(due_after, graph.scan->deadline);
      TaskRecord& record = run.records.emplace_back();
      record.name = task.name;
      if (due_after < kForever && !graph.is_set_up) record.deadline = run.request.release + due_after;
      if (task.costs.empty()) record.measured_work = task.work;
      has_deadline |= record.deadline.has_value();
      yields |= task.kind == TaskKind::kYielding;
    }
    run.urgency = has_deadline && !yields ? Urgency::kUrgent : Urgency::kBackground;
    run.streams.resize(kMostStreams);
    run.fences.resize(run.records.size());
  }

  Policy policy_;
  std::size_t most_jobs_;
  std::atomic<JobId> submitted_ = 0;
  std::mutex submission_;
  std::list<Driven> drivers_;  ///< the last member, so that they are joined first
};

Scheduler::Scheduler(std::vector<Device> devices, const SchedulerOptions& options)
    : core_(std::make_unique<Core>(std::move(devices), options)) {}

Scheduler::~Scheduler() {
  // First everywhere, since a task may be waiting for a job on another device.
  for (const auto& executor : core_->executors) executor->close();
  for (const auto& executor : core_->executors) executor->await_empty();
}

const std::vector<Device>& Scheduler::devices() const { return core_->devices; }

Job Scheduler::submit(TaskGraph graph) { return core_->submit(std::move(graph)); }

Job Scheduler::issue(const TaskGraph& graph, const std::stop_token& stop) {
  return core_->issue(graph, stop);
}

void Scheduler::warm_up(const TaskGraph& graph, int runs, const std::stop_token& stop) {
  const std::optional<int> required = core_->required_device(graph);
  TaskGraph placed = graph;
  for (int device = 0; device < std::ssize(core_->executors); ++device) {
    if (required && core_->executor(*required)->index() != device) continue;
    placed.device = device;
    issue(placed, stop).get();
    for (const Task& task : graph.tasks) core_->executors[device]->forget_cost({graph.name, task.name});
    for (int run = 0; run < runs; ++run) {
      issue(placed, stop).get();
      core_->check_fits_beside_scans(graph, device);
    }
  }
}

Duration Scheduler::stalled_for(int device) const { return core_->executor(device)->stalled_for(); }

std::optional<Duration> Scheduler::cost(const TaskGraph& graph, int task, int device) const {
  return core_->cost(graph, graph.tasks.at(task), device);
}

Duration Scheduler::backlog(int device, Time deadline) const {
  return core_->executor(device)->with_agenda(
      [&](Agenda& agenda) { return agenda.backlog(Clock::now(), deadline); });
}

bool Scheduler::has_gap(const TaskGraph& graph, int task, int device, Duration waited) const {
  const int home = core_->required_device(graph).value_or(device);
  const Task& wanted = graph.tasks.at(task);
  // As in the agenda, only another run can correct an estimate that a few slow ones have spoilt.
  const Duration length = waited > kPatience && wanted.costs.empty()
                              ? core_->executor(home)->least_cost({graph.name, wanted.name}, wanted.work)
                              : core_->cost(graph, wanted, home).value_or(Duration{});
  return core_->executor(device)->with_agenda(
      [&](Agenda& agenda) { return agenda.has_gap(Clock::now(), length, waited); });
}

std::shared_ptr<const Reservation> Scheduler::admit(int device, const ScanDemand& demand) {
  return std::make_shared<Reservation>(core_->executor(device), demand);
}

std::shared_ptr<void> Scheduler::reserve_memory(int device, std::size_t bytes) {
  const std::shared_ptr<DeviceExecutor>& executor = core_->executor(device);
  executor->with_agenda([&](Agenda& agenda) { agenda.memory().take_for_scan(bytes); });
  return {nullptr, [executor, bytes](void* /*nothing*/) {
            executor->with_agenda([&](Agenda& agenda) { agenda.memory().return_from_scan(bytes); });
          }};
}

MemoryUse Scheduler::memory_use(int device) const {
  return core_->executor(device)->with_agenda([](Agenda& agenda) {
    const MemoryBudget& budget = agenda.memory();
    return MemoryUse{budget.capacity_bytes(), budget.scan_bytes(), budget.job_bytes(),
                     budget.most_job_bytes()};
  });
}

std::vector<Span> Scheduler::trace(int device, Time since) const {
  return core_->executor(device)->trace(since);
}

std::vector<Span> Scheduler::trace() const {
  std::vector<Span> spans;
  for (const auto& executor : core_->executors) {
    std::vector<Span> more = executor->trace(Time::min());
    spans.insert(spans.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
  }
  return spans;
}

}  // namespace tactus::sched
