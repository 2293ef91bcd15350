#include "tools/latency/frame_tally.hpp"

#include <algorithm>
#include <utility>

namespace tactus::tools {
namespace {

void add_parts(const std::vector<Part>& parts, std::vector<PartStatistics>& all) {
  constexpr long kRecentFrames = 8;
  auto next = all.begin();
  for (const Part& part : parts) {
    auto known = std::find_if(next, all.end(), [&](const PartStatistics& other) {
      return other.kind == part.kind && other.name == part.name;
    });
    if (known == all.end()) known = all.insert(next, {{part.name}, part.kind});
    known->add(part.ms);
    // The first frame is cold, and must not linger.
    const long frames = std::clamp(known->frames - 1, 1L, kRecentFrames);
    known->recent_ms += (part.ms - known->recent_ms) / static_cast<double>(frames);
    next = known + 1;
  }
}

void remember(const sched::FrameEnd& image, std::deque<sched::FrameEnd>& latest) {
  constexpr std::size_t kMostImages = 64;
  latest.push_back(image);
  while (latest.size() > kMostImages ||
         (latest.size() > 2 && image.completion - latest.front().completion > kLately))
    latest.pop_front();
}

std::optional<double> arrival_interval_ms(const std::deque<sched::FrameEnd>& images) {
  const std::uint64_t frames = images.back().number - images.front().number;
  if (frames == 0) return std::nullopt;
  return sched::to_ms(images.back().own_arrival() - images.front().own_arrival()) /
         static_cast<double>(frames);
}

/// A frame can be dropped before an earlier one has its image, so a burst grows at both ends.
void add_to_bursts(const sched::FrameEnd& end, sched::Duration period, FrameStatistics& all) {
  constexpr int kLeastFrames = 3;
  const sched::Time arrival = end.own_arrival();
  ArrivalBurst& burst = all.growing_burst;
  if (burst.frames == 0 || arrival > burst.last_arrival + period / 2)
    burst = {arrival, arrival, end.completion, period};
  if (arrival < burst.first_arrival - period / 2) return;
  burst.first_arrival = std::min(burst.first_arrival, arrival);
  burst.last_arrival = std::max(burst.last_arrival, arrival);
  burst.completion = std::max(burst.completion, end.completion);
  ++burst.frames;
  burst.late += end.outcome == sched::Outcome::kLate ? 1 : 0;
  burst.dropped += end.outcome == sched::Outcome::kDropped ? 1 : 0;

  const auto missed = [](const ArrivalBurst& one) { return one.late + one.dropped; };
  if (burst.frames < kLeastFrames || missed(burst) == 0) return;
  all.latest_burst = burst;
  if (!all.worst_burst || missed(burst) >= missed(*all.worst_burst)) all.worst_burst = burst;
}

}  // namespace

void FrameStatistics::add(const TimedFrame& frame) {
  const sched::FrameEnd& end = frame.end;
  if (!origin) origin = end.own_arrival();
  ++counts[name_of(end.outcome)];
  last_minute.add(seconds_at(end.completion), frame);
  whole_scan.add(seconds_at(end.completion), frame);
  has_deadlines |= end.deadline.has_value();
  if (period && end.cause != sched::DropCause::kScanEnded) add_to_bursts(end, *period, *this);
  if (end.outcome == sched::Outcome::kDropped) {
    ++counts[std::string("dropped_") + name_of(end.cause)];
    drop = end;
    return;
  }

  if (end.effort == sched::Effort::kCut) ++counts["cut"];
  if (latencies.count() == 0) first_completion = end.completion;
  latencies.add(frame.latency_ms());
  add_parts(frame.parts, parts);
  if (end.lookahead) lookahead.add(sched::to_ms(end.lookahead->time));
  remember(end, latest_images);
  if (!worst || frame.latency_ms() > worst->latency_ms()) worst = frame;
  if (!drop && end.outcome != sched::Outcome::kLate) return;
  latest_miss = {frame, arrival_interval_ms(latest_images), std::exchange(drop, std::nullopt)};
  const auto outdoes = [&](const std::optional<MissedFrame>& other) {
    return !other || frame.latency_ms() > other->frame.latency_ms();
  };
  if (outdoes(slowest_miss)) slowest_miss = latest_miss;
  if (outdoes(recent_miss) || end.completion - recent_miss->frame.end.completion > kLately)
    recent_miss = latest_miss;
}

std::map<std::string, double> FrameStatistics::figures() const {
  std::map<std::string, double> all = counts;
  if (latencies.count() == 0) return all;
  all["latency_median_ms"] = latencies.quantile_ms(0.5);
  all["latency_p99_ms"] = latencies.quantile_ms(0.99);
  all["latency_p999_ms"] = latencies.quantile_ms(0.999);
  all["latency_max_ms"] = latencies.most_ms();
  if (lookahead.frames == 0) return all;
  all["lookahead_mean_ms"] = lookahead.mean_ms();
  all["lookahead_max_ms"] = lookahead.most_ms;
  return all;
}

}  // namespace tactus::tools
