#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "sched/time.hpp"

namespace tactus::service {

/// Tells whether a scan is held up by its client. Any thread may use it.
class ScanActivity {
 public:
  struct Flow {
    std::uint64_t ended_frames = 0;  ///< also grows when a frame begins to wait for later ones
    bool has_pending_frames = false;
    bool awaits_reader = false;
    std::int64_t lookahead_frames = 0;  ///< wait for later frames, and do not count as pending
  };

  explicit ScanActivity(sched::Time now = sched::Clock::now()) : quiet_since_(now), last_frame_(now) {}

  /// The service works on the scan's data. It does so when the scan begins.
  void begin_work(sched::Time now = sched::Clock::now());
  /// Does nothing unless it was working.
  void end_work(sched::Time now = sched::Clock::now());
  /// A frame has arrived whole. If it gives an image, the scan is at work until its end.
  void note_frame(bool gives_image, sched::Time now = sched::Clock::now());
  void note_frame_end(sched::Time now = sched::Clock::now());
  /// So many more frames only wait for later ones. The scan is not at work for those: it is the client's
  /// turn.
  void note_lookahead(int change, sched::Time now = sched::Clock::now());
  /// Whether an image waits for a sender that does not read.
  void set_unread(bool is_unread, sched::Time now = sched::Clock::now());

  /// Returns for how long its client has been silent, if the scan is stalled: it has sent no data or read no
  /// image for `least`, or has completed no frame for six times that. Once it has completed a frame, three
  /// times its `period` or its longest pause are also allowed.
  std::optional<sched::Duration> stalled_for(sched::Duration least, std::optional<sched::Duration> period,
                                             sched::Time now = sched::Clock::now()) const;
  Flow flow() const;

 private:
  mutable std::mutex mutex_;
  bool is_working_ = true;
  std::int64_t pending_frames_ = 0;
  std::int64_t lookahead_frames_ = 0;  ///< are among the pending ones
  std::uint64_t ended_frames_ = 0;
  sched::Time quiet_since_;
  sched::Time last_frame_;
  std::optional<sched::Time> unread_since_;
  sched::Duration longest_silence_{};
  std::optional<sched::Duration> longest_frame_;  ///< from the end of the one before; empty until the first
};

}  // namespace tactus::service
