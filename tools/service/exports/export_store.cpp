#include "tools/service/exports/export_store.hpp"

#include <algorithm>
#include <ranges>

#include "tools/service/jobs/job_record.hpp"
#include "tools/service/scans/scan_record.hpp"

namespace tactus::service {
namespace {

/// The least size bounds the number of records.
std::uint64_t counted_bytes(const KeptExport& kept) {
  return std::max<std::uint64_t>(kept.size_bytes, io::kMebibyte);
}

const std::string& id_of(const KeptExport& kept) { return kept.record.id; }

}  // namespace

ExportStore::ExportStore(const Config& config, const Log& log)
    : limits_(config.limits), log_(log), quota_(limits_.export_mib * io::kMebibyte) {
  const std::filesystem::path path = config.folder / "exports";
  if (std::error_code missing; config.destinations.empty() && !std::filesystem::exists(path, missing)) return;
  folder_.emplace(path);
  for (const ExportRecord& record : folder_->load())
    exports_.push_back({.record = record, .is_current = false, .size_bytes = folder_->size_bytes(record.id)});
  count_owed_bytes();
}

void ExportStore::for_each(const std::function<void(const KeptExport&)>& use) const {
  const std::lock_guard lock(mutex_);
  std::ranges::for_each(exports_, use);
}

std::optional<KeptExport> ExportStore::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(exports_, id, id_of);
  return found == exports_.end() ? std::nullopt : std::optional(*found);
}

void ExportStore::add(KeptExport kept) {
  const std::lock_guard lock(mutex_);
  exports_.push_back(std::move(kept));
}

void ExportStore::edit(const std::string& id, const std::function<void(KeptExport&)>& change) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(exports_, id, id_of);
  if (found == exports_.end()) return;
  change(*found);
  count_owed_bytes();
}

bool ExportStore::update(const std::string& id, const std::function<void(KeptExport&)>& change) {
  const std::lock_guard disk(disk_mutex_);
  std::optional<ExportRecord> changed;
  edit(id, [&](KeptExport& kept) {
    change(kept);
    kept.record.updated = utc_now();
    changed = kept.record;
  });
  if (changed) folder_->save(*changed);
  return changed.has_value();
}

void ExportStore::remove(const std::string& id) {
  const std::lock_guard disk(disk_mutex_);
  remove_files_and_record(id);
}

void ExportStore::remove_files_and_record(const std::string& id) {
  folder_->remove(id);
  const std::lock_guard lock(mutex_);
  exports_.remove_if([&](const KeptExport& kept) { return kept.record.id == id; });
  count_owed_bytes();
}

void ExportStore::expire() {
  const std::lock_guard disk(disk_mutex_);  // so that nobody asks for one meanwhile
  const std::string oldest =
      time_text(std::chrono::system_clock::now() - std::chrono::hours(limits_.export_hours));
  std::vector<std::string> expired;
  {
    const std::lock_guard lock(mutex_);
    std::uint64_t bytes = quota_.used_bytes();
    for (const auto& kept : std::views::reverse(exports_)) {
      if (kept.is_open || !kept.record.is_settled()) continue;
      bytes += counted_bytes(kept);
      if (bytes > limits_.export_mib * io::kMebibyte || kept.record.updated < oldest)
        expired.push_back(kept.record.id);
    }
  }
  for (const std::string& id : expired) {
    remove_files_and_record(id);
    log_.info("export_expired", {{"export", id}});
  }
}

/// An open export is left out, since its spool has a claim of its own.
void ExportStore::count_owed_bytes() {
  std::uint64_t bytes = 0;
  for (const KeptExport& kept : exports_) {
    if (!kept.is_open && !kept.record.is_settled()) bytes += counted_bytes(kept);
  }
  owed_.set(bytes);
}

}  // namespace tactus::service
