#include "tools/latency/step_times.hpp"

#include <algorithm>

namespace tactus::tools {

void StepTime::add(double ms) {
  ++frames;
  total_ms += ms;
  least_ms = std::min(least_ms, ms);
  most_ms = std::max(most_ms, ms);
}

void add_step_times(const protocols::FrameSlot& slot, std::vector<StepTime>& times) {
  const std::uint64_t* stamp_ns = slot.stamps_ns.data();
  for (const std::string& name : *slot.step_names) {
    auto time =
        std::find_if(times.begin(), times.end(), [&](const StepTime& known) { return known.name == name; });
    if (time == times.end()) time = times.insert(time, {name});
    time->add(1e-6 * static_cast<double>(stamp_ns[1] - stamp_ns[0]));
    ++stamp_ns;
  }
}

}  // namespace tactus::tools
