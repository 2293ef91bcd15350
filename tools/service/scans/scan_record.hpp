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

/// ISO 8601, in UTC.
std::string time_text(WallTime time);

enum class Failure { kError, kRefused, kRestart, kOperator, kStalled };

struct Ending {
  std::string error = {};  ///< empty if all went well
  Failure failure = Failure::kError;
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

  // From its first frame on.
  std::optional<protocols::LiveSettings> tuning = {};
  std::vector<int> devices = {};
  int split = 1;
  Extent matrix{};
  io::mrd::Assignments asked_changes = {};  ///< that the scan has yet to take

  bool is_admitted = false;
  std::optional<sched::Duration> period = {};
  std::optional<sched::Duration> deadline = {};
  std::uint64_t received_frames = 0;
  std::uint64_t unsent_images = 0;  ///< that the sender was too slow for
  std::shared_ptr<const FrameTrace> worst_frame = {};
  std::optional<RecordingFacts> recording = {};
  std::vector<std::string> notes = {};
  bool is_closed = false;  ///< from just before `ended`
};

/// What is known of a scan, for any thread, also after its end.
class ScanRecord {
 public:
  ScanRecord(ScanId id, ScanFacts facts) : id_(id), facts_(std::move(facts)) {}
  /// Of an earlier run of the service, from what `to_stored` gave.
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

  /// Makes the scan fail, from any thread. The first request counts. False if it is too late for any.
  bool ask_to_end(Ending ending);
  /// Is stopped by that request.
  std::stop_token end_token() const { return end_source_.get_token(); }
  std::optional<Ending> asked_ending();
  /// Returns the request, if there is one. It is too late for others.
  std::optional<Ending> settle_ending();
  /// For how long its sender has been silent, if it is stalled; see ScanActivity.
  std::optional<sched::Duration> stalled_for(sched::Duration least);

  Json to_json(bool with_last_minute = false);
  Json history_json();
  /// The scan and its history as they are to be shown after a restart, which ends it if it is still running.
  Json to_stored();

 private:
  Json describe(const ScanFacts& facts, const tools::FrameStatistics& frames) const;

  ScanId id_;
  const std::shared_ptr<const Json> stored_;  ///< null unless it is of an earlier run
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
