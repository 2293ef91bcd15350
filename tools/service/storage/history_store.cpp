#include "tools/service/storage/history_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>

#include "tools/service/storage/named_scans.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;

constexpr ScanId kReservedIds = 1000;
constexpr const char* kIdTask = "ids";
constexpr sched::Time kAtOnce{};

}  // namespace

HistoryStore::HistoryStore(std::function<void(const std::string&)> raise_alarm)
    : raise_alarm_(std::move(raise_alarm)) {}

HistoryStore::~HistoryStore() {
  const std::lock_guard lock(mutex_);
  end_ = sched::Clock::now() + 5s;
  schedule(kIdTask, [this, last = last_scan_id_] { folder_->reserve_ids(last); });
}

void HistoryStore::open(const Config& config, const Restore& restore_scan, const Restore& restore_alarm) {
  std::vector<std::string> troubles;
  try {
    last_scan_id_ = highest_named_scan(config);
    folder_.emplace(config.folder / "scans");
    last_scan_id_ = std::max(last_scan_id_, folder_->reserved_id());
    for (const ScanId id : folder_->numbers("scan")) last_scan_id_ = std::max(last_scan_id_, id);
    for (const std::int64_t number : folder_->numbers("alarm")) last_alarm_number_ = number;
    troubles = {restore_all("alarm", restore_alarm), restore_all("scan", restore_scan)};
  } catch (const std::exception& failure) {
    folder_.reset();
    return raise_alarm_(
        fmt::format("scans and alarms are not kept beyond the service's end: {}", failure.what()));
  }
  for (const std::string& trouble : troubles) {
    if (!trouble.empty()) raise_alarm_(trouble);
  }
  std::unique_lock lock(mutex_);
  schedule(kIdTask, [this] { reserve_ids(); });
  run_task(kIdTask, lock);
  thread_ = std::jthread([this] { run_tasks(); });
}

/// Returns an alarm's text if some cannot be read. Those stay as they are, for a person or a later version.
std::string HistoryStore::restore_all(const std::string& kind, const Restore& restore) {
  int unreadable = 0;
  std::string cause;
  for (const std::int64_t number : folder_->numbers(kind)) {
    const std::string file = HistoryFolder::name_of(kind.c_str(), number);
    try {
      written_.insert(file);
      restore(number, folder_->read(file));
    } catch (const std::exception& failure) {
      ++unreadable;
      cause = failure.what();
    }
  }
  return unreadable == 0 ? "" : fmt::format("stored {}s that are left out: {}; {}", kind, unreadable, cause);
}

ScanId HistoryStore::next_scan_id() {
  const std::lock_guard lock(mutex_);
  if (++last_scan_id_ > durable_id_)
    last_scan_id_ = std::max(last_scan_id_, std::chrono::system_clock::now().time_since_epoch() / 1ms);
  if (durable_id_ - last_scan_id_ < kReservedIds / 2 && !tasks_.contains(kIdTask))
    schedule(kIdTask, [this] { reserve_ids(); });
  return last_scan_id_;
}

void HistoryStore::reserve_ids() {
  std::unique_lock lock(mutex_);
  const ScanId highest = last_scan_id_ + kReservedIds;
  lock.unlock();
  folder_->reserve_ids(highest);
  lock.lock();
  durable_id_ = highest;
}

std::int64_t HistoryStore::next_alarm_number() {
  const std::lock_guard lock(mutex_);
  return ++last_alarm_number_;
}

void HistoryStore::save(const std::string& file, Describe describe) {
  const std::lock_guard lock(mutex_);
  schedule_saving(file, std::move(describe), TaskKind::kOnce);
}

void HistoryStore::save_regularly(const std::string& file, Describe describe) {
  const std::lock_guard lock(mutex_);
  schedule_saving(file, std::move(describe), TaskKind::kRegular);
}

void HistoryStore::remove(const std::string& file) {
  const std::lock_guard lock(mutex_);
  if (written_.contains(file))
    return schedule(
        file, [this, file] { folder_->remove(file); }, TaskKind::kRemoval);
  tasks_.erase(file);  // so that tasks cannot pile up behind a disk that hangs
  changed_.notify_all();
}

void HistoryStore::await(const std::string& file, sched::Duration patience) {
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return !tasks_.contains(file) || tasks_.at(file).has_failed; };
  if (!is_over()) tasks_.at(file).due = kAtOnce;
  changed_.wait_for(lock, patience, is_over);
}

void HistoryStore::schedule_saving(const std::string& file, Describe describe, TaskKind kind) {
  schedule(
      file, [this, file, describe = std::move(describe)] { folder_->write(file, describe()); }, kind);
}

void HistoryStore::schedule(const std::string& file, std::function<void()> work, TaskKind kind) {
  if (!folder_) return;
  Task& task = tasks_[file];
  task = {std::move(work), kind, file == kIdTask ? kAtOnce : sched::Clock::now(), ++serials_,
          task.has_failed};
  changed_.notify_all();
}

void HistoryStore::run_tasks() {
  std::unique_lock lock(mutex_);
  while (!end_ || (!tasks_.empty() && sched::Clock::now() < *end_)) {
    const auto next =
        std::ranges::min_element(tasks_, {}, [](const auto& entry) { return entry.second.due; });
    if (next == tasks_.end()) {
      changed_.wait(lock);
    } else if (const sched::Time due = next->second.due; !end_ && due > sched::Clock::now()) {
      changed_.wait_until(lock, due);
    } else {
      run_task(std::string(next->first), lock);
    }
  }
}

void HistoryStore::run_task(const std::string& file, std::unique_lock<std::mutex>& lock) {
  const Task task = tasks_.at(file);
  written_.insert(file);
  lock.unlock();
  bool has_failed = false;
  try {
    task.work();
  } catch (const std::exception& failure) {
    has_failed = true;
    if (!std::exchange(is_failing_, true))
      raise_alarm_(fmt::format("scans and alarms cannot be stored: {}", failure.what()));
  }
  lock.lock();
  Task& current = tasks_.at(file);
  current.has_failed = has_failed;
  if (!end_ && std::ranges::none_of(tasks_, [](const auto& entry) { return entry.second.has_failed; }))
    is_failing_ = false;
  changed_.notify_all();
  if (current.serial != task.serial) return;
  current.due = sched::Clock::now() + 1s;
  if (end_ || (!has_failed && task.kind != TaskKind::kRegular)) tasks_.erase(file);
  if (task.kind == TaskKind::kRemoval && !has_failed) written_.erase(file);
}

}  // namespace tactus::service
