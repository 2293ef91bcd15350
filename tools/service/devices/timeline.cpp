#include "tools/service/devices/timeline.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <span>

#include "tools/latency/timing_json.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;
using sched::Span;
using sched::Time;

constexpr std::size_t kMostSpans = 400;

bool is_frame(const Span& span) { return span.task == "frame"; }

double ms_since(Time origin, Time time) { return tools::rounded(sched::to_ms(time - origin)); }

/// A row for each scan and each kind of job. A span is [begin, end, whether it ends late].
Json rows_json(std::span<const Span> spans, Time origin) {
  std::map<std::pair<bool, std::string>, Json> by_row;
  for (const Span& span : spans) {
    const bool is_late = span.deadline && span.end > *span.deadline;
    by_row[{!is_frame(span), span.graph}].push_back(
        {ms_since(origin, span.begin), ms_since(origin, span.end), is_late});
  }
  Json rows = Json::array();
  for (auto& [row, list] : by_row)
    rows.push_back({{"name", row.second}, {"kind", row.first ? "job" : "frame"}, {"spans", std::move(list)}});
  return rows;
}

sched::Duration margin_of(const tools::TimedFrame& frame) {
  return std::clamp<sched::Duration>((frame.end.completion - frame.end.arrival) / 4, 200us, 200ms);
}

}  // namespace

Timeline::Timeline(const sched::Scheduler& scheduler, int device)
    : begin_(sched::Clock::now() - 3s), spans_(scheduler.trace(device, begin_)), end_(sched::Clock::now()) {}

double Timeline::load(bool of_frames) const {
  // From the latest end backwards, so that spans which overlap count once.
  sched::Duration busy{};
  Time covered_from = end_;
  std::for_each(spans_.rbegin(), spans_.rend(), [&](const Span& span) {
    const Time begin = std::max(span.begin, begin_);
    if (is_frame(span) != of_frames || begin >= covered_from) return;
    busy += std::min(span.end, covered_from) - begin;
    covered_from = begin;
  });
  return tools::rounded(sched::to_ms(busy) / sched::to_ms(end_ - begin_));
}

Json Timeline::to_json() const {
  const std::span latest = std::span(spans_).last(std::min(spans_.size(), kMostSpans));
  const Time begin = latest.size() < spans_.size() ? latest.front().end : begin_;
  return {{"begin_ms", ms_since(end_, begin)}, {"end_ms", 0}, {"rows", rows_json(latest, end_)}};
}

FrameTrace::FrameTrace(const sched::Scheduler& scheduler, int of_device, ScanId of_scan,
                       tools::TimedFrame timed_frame)
    : devices(scheduler.devices()),
      device(of_device),
      scan(of_scan),
      frame(std::move(timed_frame)),
      begin(frame.end.arrival - margin_of(frame)),
      end(frame.end.completion + margin_of(frame)),
      is_final(end < sched::Clock::now()),
      spans(scheduler.trace(device, begin)) {
  std::erase_if(spans, [&](const Span& span) { return span.begin >= end; });
  if (spans.size() > kMostSpans) spans.erase(spans.begin(), spans.end() - kMostSpans);
  spans.shrink_to_fit();
}

Json FrameTrace::to_json() const {
  const sched::FrameEnd& ended = frame.end;
  Json parts = Json::array();
  for (const tools::Part& part : frame.parts)
    parts.push_back({{"name", part.name}, {"kind", name_of(part.kind)}, {"ms", tools::rounded(part.ms)}});
  return {{"frame", ended.number},
          {"outcome", name_of(ended.outcome)},
          {"cut", ended.effort == sched::Effort::kCut},
          {"latency_ms", frame.latency_ms()},
          {"deadline_ms", ended.deadline ? Json(ms_since(ended.arrival, *ended.deadline)) : Json()},
          {"parts", parts},
          {"timeline",
           {{"begin_ms", ms_since(ended.arrival, begin)},
            {"end_ms", ms_since(ended.arrival, end)},
            {"rows", rows_json(spans, ended.arrival)}}},
          // A second request could get a slower frame's.
          {"trace", Json::parse(to_chrome_trace())}};
}

std::string FrameTrace::to_chrome_trace() const {
  int row = 1;
  for (const Span& span : spans) row = std::max(row, span.row + 1);
  const std::string name = fmt::format("frame {}", frame.end.number);
  std::vector<Span> all = spans;
  Time part_begin = frame.end.arrival;
  for (const tools::Part& part : frame.parts) {
    const Time part_end = part_begin + sched::from_ms(part.ms);
    all.push_back({name, part.name, 0, sched::TaskKind::kCompute, device, row, frame.end.arrival, part_begin,
                   part_end, frame.end.deadline});
    part_begin = part_end;
  }
  return sched::to_chrome_trace(all, devices, {{row, fmt::format("scan {}, {}", scan, name)}});
}

}  // namespace tactus::service
