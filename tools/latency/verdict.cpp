#include "tools/latency/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tactus::tools {
namespace {

using namespace std::chrono_literals;
using State = TimingVerdict::State;

std::string slow_work(const TimedFrame& frame, double work_ms) {
  const Part* longest = nullptr;
  for (const Part& part : frame.parts) {
    const bool is_work = part.kind >= PartKind::kUpload && part.kind <= PartKind::kDownload;
    if (is_work && (longest == nullptr || part.ms > longest->ms)) longest = &part;
  }
  return fmt::format("Frame {} took {} ms to process, {} of them in {}", frame.end.number, ms_text(work_ms),
                     ms_text(longest->ms), longest->name);
}

std::string late_and_dropped(int late, int dropped) {
  std::vector<std::string> misses;
  if (late > 0) misses.push_back(fmt::format("{} late", late));
  if (dropped > 0) misses.push_back(fmt::format("{} dropped", dropped));
  return fmt::to_string(fmt::join(misses, " and "));
}

void add_sentence(std::string& text, const std::string& sentence) {
  text += (text.empty() || sentence.empty() ? "" : " ") + sentence;
}

std::string explain(const ArrivalBurst& burst) {
  return fmt::format("A burst of {} frames arrived within {} ms, though the period is {} ms: {}.",
                     burst.frames, ms_text(sched::to_ms(burst.last_arrival - burst.first_arrival)),
                     ms_text(sched::to_ms(burst.period)), late_and_dropped(burst.late, burst.dropped));
}

std::string explain_drop(const sched::FrameEnd& drop) {
  const bool was_assembled_late = drop.queued - drop.arrival > drop.completion - drop.queued;
  return fmt::format("Frame {} was dropped after {} ms, behind {}.", drop.number,
                     ms_text(sched::to_ms(drop.completion - drop.arrival)),
                     was_assembled_late ? "the scan's set-up or earlier messages" : "other frames or a job");
}

std::string explain(const MissedFrame& miss) {
  const TimedFrame& frame = miss.frame;
  if (frame.parts.empty()) return {};
  const auto ms_of = [&](PartKind kind) { return frame.sum_ms(kind, kind); };
  const double work_ms = frame.sum_ms(PartKind::kUpload, PartKind::kDownload);
  const double assembly_ms = ms_of(PartKind::kAssembly);
  const double queue_ms = ms_of(PartKind::kQueue);
  const double send_ms = ms_of(PartKind::kSend);

  // Frames that come faster than they go pile up, so the wait is then an effect and not the cause.
  if (const auto interval_ms = miss.interval_ms) {
    const std::string pace = fmt::format("but frames arrive every {} ms.", ms_text(*interval_ms));
    if (work_ms > *interval_ms) return fmt::format("{}, {}", slow_work(frame, work_ms), pace);
    if (send_ms > std::max(*interval_ms, frame.latency_ms() / 4))
      return fmt::format("Image {} took {} ms to send, {}", frame.end.number, ms_text(send_ms), pace);
  }
  if (miss.drop && frame.end.outcome == sched::Outcome::kOnTime) return explain_drop(*miss.drop);
  const std::string due = frame.end.deadline
                              ? fmt::format("; it was due in {} ms.",
                                            ms_text(sched::to_ms(*frame.end.deadline - frame.end.arrival)))
                              : ".";
  if (work_ms >= std::max(assembly_ms, queue_ms)) return slow_work(frame, work_ms) + due;
  if (queue_ms >= assembly_ms) {
    return fmt::format("Frame {} waited {} ms for the device, behind other frames or a job{}",
                       frame.end.number, ms_text(queue_ms), due);
  }
  return fmt::format("Frame {} spent {} ms in assembly, behind the scan's set-up or earlier messages{}",
                     frame.end.number, ms_text(assembly_ms), due);
}

std::string explain(const std::optional<MissedFrame>& miss, const std::optional<ArrivalBurst>& burst) {
  if (!burst) return miss ? explain(*miss) : "";
  std::string reason = explain(*burst);
  // Beside a burst, the mean interval says nothing, and neither does a frame that was on time.
  if (miss && miss->frame.end.outcome == sched::Outcome::kLate)
    add_sentence(reason, explain(MissedFrame{miss->frame, std::nullopt, std::nullopt}));
  return reason;
}

TimingVerdict judge(const FrameStatistics& frames, const LatencyHistory::Bucket& counts, const char* when,
                    std::string reason_of_misses, bool has_unsent_images) {
  const int all = counts.images() + counts.dropped;
  TimingVerdict verdict{State::kOnTime, "On time"};
  if (counts.on_time < all) {
    verdict = {State::kMissing,
               fmt::format("{} of {} frame{}{}", late_and_dropped(counts.late, counts.dropped), all,
                           all == 1 ? "" : "s", when),
               std::move(reason_of_misses)};
  } else if (has_unsent_images) {
    verdict = {State::kUnsent,
               fmt::format("{} of {} images unsent", frames.unsent_images,
                           std::max<std::uint64_t>(frames.unsent_images, frames.latencies.count()))};
  } else if (!frames.has_deadlines) {
    verdict = {State::kNoDeadline, "No deadline"};
  }
  if (has_unsent_images)
    add_sentence(verdict.reason, "The sender reads its images too slowly, or not at all.");
  return verdict;
}

double rate(std::uint64_t images, sched::Duration first_to_last) {
  return first_to_last > 0s ? 1000 * static_cast<double>(images - 1) / sched::to_ms(first_to_last) : 0;
}

/// Slow frames, and slices that come in bursts, leave gaps of more than a period that are no silence.
sched::Duration usual_pause(const std::deque<sched::FrameEnd>& images) {
  sched::Duration longest{};
  for (std::size_t next = 1; next < images.size(); ++next)
    longest = std::max(longest, images[next].completion - images[next - 1].completion);
  return std::clamp<sched::Duration>(2 * longest, 1s, kLately);
}

}  // namespace

const char* name_of(TimingVerdict::State state) {
  constexpr const char* kNames[] = {"waiting", "on_time", "missing", "silent", "unsent", "no_deadline"};
  return kNames[static_cast<int>(state)];
}

TimingVerdict judge_lately(const FrameStatistics& frames, std::optional<sched::Duration> period,
                           sched::Time now, bool has_pending_frames) {
  const auto& images = frames.latest_images;
  if (images.empty()) return {State::kWaiting, "Waiting for the first image"};
  const sched::Duration silence = now - images.back().completion;
  const sched::Duration longest_pause = std::max(3 * period.value_or(0s), usual_pause(images));
  const sched::Time since = now - std::max(kLately, longest_pause);
  const bool is_news = frames.recent_miss && frames.recent_miss->frame.end.completion >= since;
  // The history's steps are coarse, so a miss is counted a little longer than since then.
  const sched::Time counted_since = since - 250ms;
  const bool has_burst = frames.latest_burst && frames.latest_burst->completion >= counted_since;
  TimingVerdict verdict = judge(frames, frames.last_minute.sum_since(frames.seconds_at(since)), " lately",
                                explain(is_news ? frames.recent_miss : frames.latest_miss,
                                        has_burst ? frames.latest_burst : std::nullopt),
                                frames.latest_unsent >= since);
  if (silence > longest_pause) {
    const bool is_silent = !frames.drop && !has_pending_frames;
    std::string reason = is_silent ? "The sender has paused, or its connection is lost."
                                   : "Frames have come, but the device, or the receiver, is busy.";
    add_sentence(reason, verdict.reason);
    return {is_silent ? State::kSilent : State::kMissing, fmt::format("No image for {} s", silence / 1s),
            reason};
  }
  verdict.frames_per_second = rate(images.size(), images.back().completion - images.front().completion);
  return verdict;
}

TimingVerdict judge_whole_scan(const FrameStatistics& frames) {
  if (!frames.origin) return {State::kWaiting, "No frames"};
  TimingVerdict verdict = judge(frames, frames.whole_scan.sum_since(0), "",
                                explain(frames.slowest_miss, frames.worst_burst), frames.unsent_images > 0);
  if (!frames.latest_images.empty()) {
    verdict.frames_per_second =
        rate(frames.latencies.count(), frames.latest_images.back().completion - frames.first_completion);
  }
  return verdict;
}

std::string ms_text(double ms) {
  const int decimals = ms < 0.9995 ? 3 : ms < 9.995 ? 2 : ms < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f}", ms, decimals);
}

}  // namespace tactus::tools
