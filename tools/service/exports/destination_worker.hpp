#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>

#include "tools/service/exports/export_store.hpp"

namespace tactus::service {

using RaiseExportAlarm = std::function<void(const std::string& text)>;

/// Sends what waits for one destination, on a thread of its own, so that no PACS holds up another.
class DestinationWorker {
 public:
  /// All workers share `converting`, so that one result at a time is in memory, and each is converted once.
  DestinationWorker(const Destination& destination, ExportStore& store, std::mutex& converting,
                    const Log& log, RaiseExportAlarm raise_alarm);

  const Destination& destination() const { return destination_; }
  /// Tells why the last attempt has failed, as long as an export waits.
  std::string obstacle() const;
  std::uint64_t confirmed_files() const { return confirmed_files_; }
  /// Ends the pause after a failure.
  void wake();
  /// Returns at once; the destructor waits.
  void stop() { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop);
  std::optional<ExportRecord> next_waiting();
  /// These return the obstacle, which is empty unless the export still waits.
  std::string attempt(ExportRecord record, const std::stop_token& stop);
  std::string send(const ExportRecord& record, int first_file, const std::stop_token& stop);
  std::vector<std::filesystem::path> files_of(const std::string& id, const std::stop_token& stop);
  void give_up(const ExportRecord& record, DeliveryState state, const io::dicom::Receipt& receipt);
  /// Returns false if the export has been deleted.
  bool update(const std::string& id, const std::function<void(Delivery&)>& change);

  const Destination& destination_;
  ExportStore& store_;
  std::mutex& converting_;
  const Log& log_;
  const RaiseExportAlarm raise_alarm_;
  std::atomic<std::uint64_t> confirmed_files_ = 0;
  std::map<std::string, std::uint64_t> last_attempts_;  ///< by the waiting exports' ids
  std::uint64_t attempts_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;
  std::string obstacle_;
  std::jthread thread_;
};

}  // namespace tactus::service
