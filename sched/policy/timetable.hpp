#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "sched/policy/admission.hpp"
#include "sched/policy/task_order.hpp"

namespace tactus::sched {

using ScanId = std::uint64_t;

/// The scans that a device has admitted, and when their next frames can come.
class Timetable {
 public:
  explicit Timetable(const DeviceDelays& delays) : delays_(delays) {}

  /// Throws Refusal.
  ScanId admit(const ScanDemand& demand);
  void dismiss(ScanId scan);

  /// Notes a frame, and returns the release from which it is ranked. That keeps to the scan's period, so that
  /// a burst of frames cannot make another scan late.
  Time note_frame(ScanId id, Time release);
  Duration deadline(ScanId scan) const { return scans_.at(scan).demand.deadline; }
  double load() const;
  /// Work that cannot yield is sure to get its turn if it is no longer than this.
  Duration slack() const { return slack_; }

  /// Whether other work that cannot yield may hold the device from `now` to `end`. It has to end before the
  /// next frame is due. Once it has `waited` for a period, it may take as much of that frame's slack as is
  /// safe.
  bool has_room(Time now, Time end, Duration waited, std::optional<ScanId> own = {}) const;
  /// Returns the time that the other scans leave between their frames, unless those are spread out.
  Duration longest_gap(std::optional<ScanId> own) const;
  bool has_other_than(std::optional<ScanId> own) const { return std::ssize(scans_) > (own ? 1 : 0); }

  /// The time that a frame of the scan is promised.
  Duration budget(ScanId scan) const;
  /// Notes what a frame has taken. Its scan may have been dismissed since.
  void note_time(ScanId scan, Duration time) {
    if (scans_.contains(scan)) scans_.at(scan).has_overrun = time > budget(scan);
  }
  /// Whether the others keep their deadlines if a frame of the scan takes its worst time without a break.
  bool bears_worst_case(ScanId id, double ratio) const;

 private:
  struct Scan {
    ScanDemand demand;
    std::optional<Time> last_release;
    Time ranked_release;
    bool has_overrun = false;  ///< with its latest frame
    Duration others_slack = kForever;
  };

  std::vector<ScanDemand> demands(const std::optional<ScanDemand>& added = {}) const;
  void find_slack();

  DeviceDelays delays_;
  std::map<ScanId, Scan> scans_;
  ScanId admitted_ = 0;
  Duration slack_ = kForever;
};

}  // namespace tactus::sched
