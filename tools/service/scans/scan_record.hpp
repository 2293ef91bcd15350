#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "kernels/extent.hpp"
#include "protocols/model/live_settings.hpp"
#include "sched/frames/pace.hpp"
#include "tools/latency/frame_tally.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/scans/scan_activity.hpp"
#include "tools/service/scans/scan_outputs.hpp"

namespace tactus::service {

using WallTime = std::chrono::system_clock::time_point;

/// Writes a time in ISO 8601, in UTC.
std::string time_text(WallTime time);

enum class FailureKind { kError, kRefused, kRestart, kOperator, kStalled };

struct Ending {
  std::string error = {};  ///< empty if all went well
  FailureKind failure = FailureKind::kError;
};

struct RecordingFacts {
  std::string file;
  bool is_complete = false;
  std::string error = {};
};

struct ScanFacts {
  std::string name;  ///< the client's, which may tell who the patient is
  std::string transport;
  WallTime started = std::chrono::system_clock::now();
  std::optional<WallTime> ended = {};
  Ending ending = {};

  // These are known from the scan's first frame on.
  std::optional<protocols::LiveSettings> live_settings = {};
  std::vector<int> devices = {};
  int split = 1;
  Extent matrix{};
  io::mrd::Assignments asked_changes = {};  ///< changes that the scan has yet to take

  bool is_admitted = false;
  std::optional<sched::Duration> period = {};
  std::optional<sched::Duration> deadline = {};
  std::uint64_t received_frames = 0;
  std::uint64_t unsent_images = 0;  ///< images that the sender was too slow to take
  std::shared_ptr<const FrameTrace> worst_frame = {};
  std::optional<RecordingFacts> recording = {};
  std::vector<std::string> notes = {};
  bool is_closed = false;  ///< becomes true just before `ended` is set
};

/// Holds what is known of a scan, also after its end. Any thread may use it.
class ScanRecord {
 public:
  ScanRecord(ScanId id, ScanFacts facts) : id_(id), facts_(std::move(facts)) {}
  /// Restores a scan from before a restart, from what `to_stored` gave.
  ScanRecord(ScanId id, const Json& stored);

  ScanId id() const { return id_; }
  ScanActivity& activity() { return activity_; }
  tools::FrameTally& tally() { return tally_; }
  ScanOutputs& outputs() { return outputs_; }

  template <class Use>
  auto with_facts(const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(facts_);
  }

  /// Leaves changes of settings for the scan's thread. Throws unless the scan runs and can take them.
  void ask_for_changes(const io::mrd::Assignments& changes);
  /// Makes the scan fail. The first request counts. Returns false if the scan is already ending by itself.
  bool ask_to_end(Ending ending);
  /// `ask_to_end` stops this token.
  std::stop_token end_token() const { return end_source_.get_token(); }
  std::optional<Ending> asked_ending();
  /// Returns the request to end, if there is one, and refuses all later ones.
  std::optional<Ending> settle_ending();
  /// Returns how long the sender has been silent, if the scan has stalled; see ScanActivity.
  std::optional<sched::Duration> stalled_for(sched::Duration least);

  Json to_json(bool with_last_minute = false);
  Json history_json();
  /// Describes the scan and its history for after a restart, which ends it if it is still running.
  Json to_stored();

 private:
  Json describe(const ScanFacts& facts, const tools::FrameStatistics& frames) const;

  ScanId id_;
  const std::shared_ptr<const Json> stored_;  ///< null unless the scan is from before a restart
  ScanActivity activity_;
  std::stop_source end_source_;
  tools::FrameTally tally_;
  ScanOutputs outputs_;
  std::mutex mutex_;
  ScanFacts facts_;
  std::optional<Ending> asked_ending_;
  bool is_ending_settled_ = false;
};

}  // namespace tactus::service
