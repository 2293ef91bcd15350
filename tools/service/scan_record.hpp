#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/extent.hpp"
#include "protocols/analysis/wall_output.hpp"
#include "protocols/tuning.hpp"
#include "sched/frames/pace.hpp"
#include "tools/latency/frame_tally.hpp"
#include "tools/service/live_state.hpp"
#include "tools/service/wall_history.hpp"

namespace tactus::service {

using WallTime = std::chrono::system_clock::time_point;

/// ISO 8601, in UTC.
std::string time_text(WallTime time);

struct RecordingFacts {
  std::string file;
  bool is_complete = false;
  std::string error = {};
};

struct SeriesImage {
  io::SeriesKey key;
  LatestImage latest;
};

struct ScanFacts {
  std::string name;  ///< the client's, which may tell who the patient is
  std::string transport;
  WallTime started = std::chrono::system_clock::now();
  std::optional<WallTime> ended = {};
  std::string error = {};

  // From its first frame on.
  std::optional<protocols::Tuning> tuning = {};
  std::vector<int> devices = {};
  int split = 1;
  Extent matrix{};
  io::mrd::Assignments asked_changes = {};  ///< that the scan has yet to take

  bool is_admitted = false;
  std::optional<sched::Duration> period = {};
  std::optional<sched::Duration> deadline = {};
  std::uint64_t received_frames = 0;
  std::uint64_t unsent_images = 0;       ///< that the sender was too slow for
  std::vector<SeriesImage> series = {};  ///< in the order of their first images
  std::size_t latest_series = 0;
  std::shared_ptr<const FrameTrace> worst_frame = {};
  std::optional<RecordingFacts> recording = {};
  std::vector<std::string> notes = {};
  protocols::WallCount walls = {};
};

/// What is known of a scan, for any thread, also after its end.
class ScanRecord {
 public:
  ScanRecord(ScanId id, ScanFacts facts) : id_(id), facts_(std::move(facts)) {}

  ScanId id() const { return id_; }
  tools::FrameTally& tally() { return tally_; }

  template <class Use>
  auto with_facts(const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(facts_);
  }

  void keep_image(const io::SeriesKey& series, LatestImage image);
  Json to_json(bool with_last_minute = false);
  /// See LiveState::walls.
  Json walls_json(std::optional<std::size_t> series);

 private:
  ScanId id_;
  tools::FrameTally tally_;
  std::mutex mutex_;
  ScanFacts facts_;
  std::vector<WallHistory> wall_histories_;  ///< beside its series, since the facts are copied often
};

}  // namespace tactus::service
