#pragma once

#include <deque>
#include <functional>
#include <map>

#include "tools/service/config.hpp"
#include "tools/service/devices/device_pool.hpp"
#include "tools/service/log.hpp"
#include "tools/service/metrics.hpp"
#include "tools/service/scans/scan_record.hpp"
#include "tools/service/storage/history_store.hpp"

namespace tactus::service {

enum class AlarmKind { kRecording, kDevice, kExport, kDisk };

/// The running scans, the latest finished ones, and the alarms, also those from before a restart.
class ScanRegistry final : public LiveState {
 public:
  /// `write_more` adds the metrics of the service's other parts.
  ScanRegistry(DevicePool& device_pool, const Log& log, const Config& config,
               std::function<void(MetricsText&)> write_more);

  /// At the limit of scans, a stalled one is asked to end. If there is none, the new one is listed as
  /// refused, and this throws an Error.
  std::shared_ptr<ScanRecord> open(ScanFacts facts);
  /// Lists a scan that never gets a place.
  void list_refused(ScanFacts facts, const std::string& cause);
  /// Waits up to `patience` for the record to reach the disk. Only the first call for a scan counts.
  void close(const std::shared_ptr<ScanRecord>& record, const Ending& ending, sched::Duration patience);
  /// Saves facts that have changed after the scan's end.
  void store_again(const std::shared_ptr<ScanRecord>& record);
  FrameTotals& totals() { return totals_; }

  void raise_alarm(AlarmKind kind, std::optional<ScanId> scan, const std::string& text);
  /// Raises an alarm for each device that has failed since the last call.
  void probe_devices();
  /// Says what is wrong with the service besides its devices. An empty text means that all is well.
  void set_trouble(const std::string& trouble);
  /// Raises an alarm for each device on which a scan meets another program.
  void note_shared_devices(const std::vector<bool>& are_shared);
  /// Saves the spans around each scan's worst frame, before the scheduler forgets them.
  void trace_worst_frames() const;

  Json scans() const override;
  Json scan(ScanId id) const override;
  std::optional<LatestImage> latest_image(ScanId id, const ImageChoice& choice) const override;
  std::shared_ptr<const SeriesCurves> curves(ScanId id, std::optional<std::size_t> series) const override;
  Json history(ScanId id) const override;
  std::shared_ptr<const FrameTrace> worst_frame(ScanId id) const override;
  void change_settings(ScanId id, const io::mrd::Assignments& changes) override;
  void end_scan(ScanId id) override;
  Json overview() const override;
  Json devices() const override;
  Json alarms() const override;
  std::string trouble() const override;
  std::size_t running_scans() const override;
  std::string metrics() const override;

 private:
  using Records = std::map<ScanId, std::shared_ptr<ScanRecord>>;

  /// Returns whether there is room for another scan now.
  bool make_room();
  void end(const std::shared_ptr<ScanRecord>& record, const Ending& ending);
  // These need the lock.
  void list_as_ended(ScanId id, bool has_failed_early);
  void list_alarm(std::int64_t number, const Json& alarm);

  std::shared_ptr<ScanRecord> find(ScanId id) const;
  /// Copies one of the lists, which can then be used without the lock.
  Records copy_of(const Records& records) const;

  DevicePool& device_pool_;
  const Log& log_;
  const Limits limits_;
  const std::function<void(MetricsText&)> write_more_;
  const WallTime started_ = std::chrono::system_clock::now();
  FrameTotals totals_;

  std::mutex opening_;  ///< is locked before `mutex_`
  mutable std::mutex mutex_;
  Records records_;
  Records running_;
  // The latest come first. Scans that fail before their first image cannot push the others out.
  std::deque<ScanId> ended_;
  std::deque<ScanId> failed_early_;
  // These count from the service's start.
  std::uint64_t finished_ = 0;
  std::uint64_t failed_ = 0;
  std::array<std::uint64_t, 4> alarms_by_kind_{};
  std::map<std::int64_t, std::shared_ptr<const Json>> alarms_;  ///< by their numbers
  std::string trouble_;
  HistoryStore history_;  ///< the last member: its thread raises alarms
};

}  // namespace tactus::service
