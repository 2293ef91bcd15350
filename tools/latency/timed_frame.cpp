#include "tools/latency/timed_frame.hpp"

#include <algorithm>

#include "protocols/pipeline/pipeline.hpp"

namespace tactus::tools {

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
  const auto step_ms = [stamps_ns = slot.stamps_ns.data()](std::size_t step) {
    return 1e-6 * static_cast<double>(stamps_ns[step + 1] - stamps_ns[step]);
  };
  add(PartKind::kAssembly, sched::to_ms(end.queued - end.arrival));
  add(PartKind::kQueue, 0);
  add(PartKind::kUpload, sched::to_ms(end.load_time) + step_ms(0));
  for (std::size_t step = 1; step + 1 < steps.size(); ++step)
    frame.parts.push_back({steps[step], PartKind::kStage, step_ms(step)});
  add(PartKind::kDownload, step_ms(steps.size() - 1));
  // A GPU's clock is not the host's, so the wait for it is what the other parts leave.
  frame.parts[1].ms =
      std::max(0.0, frame.latency_ms() - frame.sum_ms(PartKind::kAssembly, PartKind::kDownload));
  add(PartKind::kSend, send_ms);
  return frame;
}

}  // namespace tactus::tools
