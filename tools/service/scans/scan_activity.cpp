#include "tools/service/scans/scan_activity.hpp"

#include <algorithm>
#include <utility>

namespace tactus::service {

void ScanActivity::begin_work(sched::Time now) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_working_, true)) longest_silence_ = std::max(longest_silence_, now - quiet_since_);
}

void ScanActivity::end_work(sched::Time now) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_working_, false)) quiet_since_ = now;
}

void ScanActivity::note_frame(bool gives_image, sched::Time now) {
  const std::lock_guard lock(mutex_);
  longest_frame_ = std::max(longest_frame_.value_or(sched::Duration{}), now - last_frame_);
  last_frame_ = now;
  pending_frames_ += gives_image ? 1 : 0;
}

void ScanActivity::note_frame_end(sched::Time now) {
  const std::lock_guard lock(mutex_);
  --pending_frames_;
  ++ended_frames_;
  quiet_since_ = last_frame_ = now;  // A client may wait for each image before it goes on.
}

void ScanActivity::note_lookahead(int change, sched::Time now) {
  const std::lock_guard lock(mutex_);
  lookahead_frames_ += change;
  if (change <= 0) return;
  ++ended_frames_;
  quiet_since_ = last_frame_ = now;
}

void ScanActivity::set_unread(bool is_unread, sched::Time now) {
  const std::lock_guard lock(mutex_);
  unread_since_ = is_unread ? std::optional(now) : std::nullopt;
}

std::optional<sched::Duration> ScanActivity::stalled_for(sched::Duration least,
                                                         std::optional<sched::Duration> period,
                                                         sched::Time now) const {
  constexpr int kPauses = 3;
  constexpr int kSilencesPerFrame = 6;
  const std::lock_guard lock(mutex_);
  if (unread_since_ && now - *unread_since_ > least) return now - *unread_since_;
  if (is_working_ || pending_frames_ > lookahead_frames_) return std::nullopt;
  sched::Duration most_silence = least;
  sched::Duration most_frame = kSilencesPerFrame * least;
  if (longest_frame_) {
    most_silence =
        std::max({least, kPauses * longest_silence_, kPauses * period.value_or(sched::Duration{})});
    most_frame = std::max({most_frame, most_silence, kPauses * *longest_frame_});
  }
  const sched::Duration silence = now - quiet_since_;
  return silence > most_silence || now - last_frame_ > most_frame ? std::optional(silence) : std::nullopt;
}

ScanActivity::Flow ScanActivity::flow() const {
  const std::lock_guard lock(mutex_);
  return {ended_frames_, pending_frames_ > lookahead_frames_, unread_since_.has_value(), lookahead_frames_};
}

}  // namespace tactus::service
