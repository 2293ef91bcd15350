#pragma once

#include <deque>
#include <functional>
#include <map>

#include "tools/service/log.hpp"
#include "tools/service/metrics.hpp"
#include "tools/service/scan_record.hpp"
#include "tools/service/workshop.hpp"

namespace tactus::service {

enum class AlarmKind { kRecording, kDevice, kExport };

/// The running scans, the latest finished ones, and the alarms.
class ScanBoard final : public LiveState {
 public:
  /// `write_more` adds the metrics of the service's other parts.
  ScanBoard(Workshop& workshop, const Log& log, int most_scans, std::function<void(MetricsText&)> write_more)
      : workshop_(workshop), log_(log), most_scans_(most_scans), write_more_(std::move(write_more)) {}

  /// Throws an Error if too many scans are running.
  std::shared_ptr<ScanRecord> open(ScanFacts facts);
  /// `error` is empty if all went well.
  void close(ScanRecord& record, const std::string& error);
  FrameTotals& totals() { return totals_; }

  void raise_alarm(AlarmKind kind, std::optional<ScanId> scan, const std::string& text);
  /// Raises an alarm for each that has failed since the last call.
  void probe_devices();
  /// Raises an alarm for each on which a scan meets another program.
  void note_shared_devices(const std::vector<bool>& are_shared);
  /// Saves the spans around each scan's worst frame, before the scheduler forgets them.
  void trace_worst_frames() const;

  Json scans() const override;
  Json scan(ScanId id) const override;
  std::optional<LatestImage> latest_image(ScanId id, std::optional<std::size_t> series) const override;
  Json walls(ScanId id, std::optional<std::size_t> series) const override;
  Json history(ScanId id) const override;
  std::shared_ptr<const FrameTrace> worst_frame(ScanId id) const override;
  void change_settings(ScanId id, const io::mrd::Assignments& changes) override;
  Json overview() const override;
  Json devices() const override;
  Json alarms() const override;
  std::string trouble() const override;
  std::size_t running_scans() const override;
  std::string metrics() const override;

 private:
  struct Alarm {
    WallTime time;
    AlarmKind kind;
    std::optional<ScanId> scan;
    std::string text;
  };

  std::shared_ptr<ScanRecord> find(ScanId id) const;
  std::map<ScanId, std::shared_ptr<ScanRecord>> records() const;
  Json describe_devices(bool with_timelines) const;
  void write_devices(MetricsText& metrics) const;

  Workshop& workshop_;
  const Log& log_;
  const int most_scans_;
  const std::function<void(MetricsText&)> write_more_;
  const WallTime started_ = std::chrono::system_clock::now();
  FrameTotals totals_;

  mutable std::mutex mutex_;
  std::map<ScanId, std::shared_ptr<ScanRecord>> records_;
  std::deque<ScanId> ended_;  ///< the latest comes first
  ScanId opened_ = 0;
  std::uint64_t failed_ = 0;
  std::deque<Alarm> alarms_;
  std::array<std::uint64_t, 3> alarms_by_kind_{};
};

}  // namespace tactus::service
