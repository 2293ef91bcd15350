#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "sched/time.hpp"
#include "tools/service/config.hpp"
#include "tools/service/storage/history_folder.hpp"

namespace tactus::service {

/// Keeps scans and alarms in a HistoryFolder, on a thread of its own, and gives out the scans' ids. Once it
/// has been opened, only `await` and the destructor wait for the disk. Any thread may call it.
class HistoryStore {
 public:
  /// This is called on the store's thread, when its file's turn has come.
  using Describe = std::function<Json()>;
  using Restore = std::function<void(std::int64_t number, const Json& content)>;

  explicit HistoryStore(std::function<void(const std::string&)> raise_alarm);
  /// Writes what is left, and gives back the ids that it has not used.
  ~HistoryStore();

  /// Call it once, first. It restores the files in rising order. If the folder cannot be used, it raises an
  /// alarm, and nothing is kept.
  void open(const Config& config, const Restore& restore_scan, const Restore& restore_alarm);

  /// Ids are reserved on the disk ahead of their use. Where that has failed, the clock keeps them apart.
  ScanId next_scan_id();
  std::int64_t next_alarm_number();

  static std::string scan_file(ScanId id) { return HistoryFolder::name_of("scan", id); }
  static std::string alarm_file(std::int64_t number) { return HistoryFolder::name_of("alarm", number); }

  // A later call for a file replaces an earlier one.
  void save(const std::string& file, Describe describe);
  /// Saves the file now, and again each second.
  void save_regularly(const std::string& file, Describe describe);
  void remove(const std::string& file);

  /// Gives that file the next turn, and waits at most that long until it is on the disk or has failed.
  void await(const std::string& file, sched::Duration patience);

 private:
  enum class TaskKind { kOnce, kRegular, kRemoval };
  struct Task {
    std::function<void()> work;
    TaskKind kind = TaskKind::kOnce;
    sched::Time due;
    std::uint64_t serial = 0;
    bool has_failed = false;
  };

  std::string restore_all(const std::string& kind, const Restore& restore);
  void reserve_ids();
  // These need the lock.
  void schedule(const std::string& file, std::function<void()> work, TaskKind kind = TaskKind::kOnce);
  void schedule_saving(const std::string& file, Describe describe, TaskKind kind);
  void run_task(const std::string& file, std::unique_lock<std::mutex>& lock);
  void run_tasks();

  const std::function<void(const std::string&)> raise_alarm_;
  std::optional<HistoryFolder> folder_;
  /// One alarm stands for all failures until they are over. Only the store's thread uses this.
  bool is_failing_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  ScanId last_scan_id_ = 0;
  ScanId durable_id_ = 0;  ///< the highest that the disk has as reserved
  std::int64_t last_alarm_number_ = 0;
  std::map<std::string, Task> tasks_;  ///< by file
  std::set<std::string> written_;      ///< the files that may exist
  std::uint64_t serials_ = 0;
  std::optional<sched::Time> end_;  ///< by when the thread has to end
  std::jthread thread_;
};

}  // namespace tactus::service
