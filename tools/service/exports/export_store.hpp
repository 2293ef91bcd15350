#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "tools/service/config.hpp"
#include "tools/service/exports/export_folder.hpp"
#include "tools/service/jobs/quota.hpp"
#include "tools/service/log.hpp"

namespace tactus::service {

struct KeptExport {
  ExportRecord record;
  bool is_open = false;    ///< while its scan runs
  bool is_current = true;  ///< whether this process made it, so that its scan's id surely holds
  std::uint64_t size_bytes = 0;
};

/// Holds the exports' records, in memory and on the disk. Any thread can read them while the disk is busy.
class ExportStore {
 public:
  /// Throws an Error if the folder cannot be used. Without destinations, none is made.
  ExportStore(const Config& config, const Log& log);

  /// The folder exists only if there are destinations or exports.
  const ExportFolder& folder() const { return *folder_; }
  /// Exports that are not settled count against the quota.
  Quota& quota() { return quota_; }
  std::uint64_t unsent_bytes() const { return quota_.used_bytes(); }

  /// Visits the oldest first. `use` must be quick, and must not call the store.
  void for_each(const std::function<void(const KeptExport&)>& use) const;
  std::optional<KeptExport> find(const std::string& id) const;

  /// The export is in memory alone until its first update.
  void add(KeptExport kept);
  /// Changes an export in memory alone, if it exists.
  void edit(const std::string& id, const std::function<void(KeptExport&)>& change);
  /// Also stores it. Returns false if there is none. If the disk fails, the change stands and this throws.
  bool update(const std::string& id, const std::function<void(KeptExport&)>& change);
  void remove(const std::string& id);
  /// Removes the settled ones that are too old, or for which there is no room.
  void expire();

 private:
  void remove_files_and_record(const std::string& id);
  void count_owed_bytes();  // under the mutex

  const Limits limits_;
  const Log& log_;
  std::optional<ExportFolder> folder_;
  Quota quota_;

  std::mutex disk_mutex_;  // taken first
  mutable std::mutex mutex_;
  std::list<KeptExport> exports_;
  Quota::Claim owed_{quota_};
};

}  // namespace tactus::service
