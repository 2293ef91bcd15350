#include "tools/latency/timed_frame.hpp"

#include <algorithm>

#include "protocols/pipeline/pipeline.hpp"

namespace tactus::tools {
namespace {

double step_ms(const protocols::FrameSlot& slot, std::size_t step) {
  return 1e-6 * static_cast<double>(slot.stamps_ns.data()[step + 1] - slot.stamps_ns.data()[step]);
}

/// A step that each echo, set or slice of a frame repeats counts once, with the sum of its times.
std::vector<Part> summed_steps(const protocols::FrameSlot& slot, std::size_t first, std::size_t end) {
  std::vector<Part> parts;
  for (std::size_t step = first; step < end; ++step) {
    const std::string& name = (*slot.step_names)[step];
    auto part = std::ranges::find(parts, name, &Part::name);
    if (part == parts.end()) part = parts.insert(part, {name, PartKind::kStage, 0});
    part->ms += step_ms(slot, step);
  }
  return parts;
}

}  // namespace

double TimedFrame::sum_ms(PartKind first, PartKind last) const {
  double sum = 0;
  for (const Part& part : parts) sum += part.kind >= first && part.kind <= last ? part.ms : 0;
  return sum;
}

TimedFrame time_frame(const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
  const double send_ms = sched::to_ms(sched::Clock::now() - end.completion);
  const std::vector<std::string>& steps = *slot.step_names;
  TimedFrame frame{end};
  if (steps.empty()) return frame;

  frame.parts.reserve(steps.size() + 3);
  const auto add = [&](PartKind kind, double ms) { frame.parts.push_back({name_of(kind), kind, ms}); };
  add(PartKind::kAssembly, sched::to_ms(end.queued - end.arrival));
  add(PartKind::kQueue, 0);
  if (slot.has_input) add(PartKind::kUpload, sched::to_ms(end.load_time) + step_ms(slot, 0));
  for (const Part& step : summed_steps(slot, std::max<std::size_t>(slot.first_step, 1), steps.size() - 1))
    frame.parts.push_back(step);
  add(PartKind::kDownload, step_ms(slot, steps.size() - 1));
  // A GPU's clock is not the host's, so the wait for it is what the other parts leave.
  frame.parts[1].ms =
      std::max(0.0, frame.latency_ms() - frame.sum_ms(PartKind::kAssembly, PartKind::kDownload));
  add(PartKind::kSend, send_ms);
  return frame;
}

void StepTime::add(double ms) {
  ++frames;
  total_ms += ms;
  least_ms = std::min(least_ms, ms);
  most_ms = std::max(most_ms, ms);
}

void add_step_times(const protocols::FrameSlot& slot, std::vector<StepTime>& times) {
  for (const Part& step : summed_steps(slot, slot.first_step, slot.step_names->size())) {
    auto time = std::ranges::find(times, step.name, &StepTime::name);
    if (time == times.end()) time = times.insert(time, {step.name});
    time->add(step.ms);
  }
}

}  // namespace tactus::tools
