#include "sched/policy/admission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sched/policy/task_order.hpp"
#include "sched/refusal.hpp"

namespace tactus::sched {
namespace {

constexpr double kMostLoad = 0.95;  // a fuller device would hardly ever catch up after a slow frame

/// The most frames that can both come and fall due within a stretch of time.
long frames_within(const ScanDemand& scan, Duration stretch) {
  return stretch < scan.deadline ? 0 : (stretch - scan.deadline) / closest_spacing(scan) + 1;
}

/// A less urgent frame, once issued, runs to its end.
Duration blocking(const std::vector<ScanDemand>& scans, const DeviceDelays& delays, Duration stretch) {
  Duration longest{};
  for (const ScanDemand& scan : scans) {
    if (scan.deadline > stretch) longest = std::max(longest, delays.window + scan.cost);
  }
  return delays.yielding + longest;
}

void check_load(const std::vector<ScanDemand>& scans) {
  double load = 0;
  std::vector<std::string> terms;
  for (const ScanDemand& scan : scans) {
    load += load_of(scan);
    terms.push_back(
        fmt::format("{:.3g} ms every {:.4g} ms for {}", to_ms(scan.cost), to_ms(scan.period), scan.name));
  }
  if (load <= kMostLoad) return;
  throw Refusal(
      fmt::format("{} is refused: {} is {:.0f}% of the device's time, and {:.0f}% can be promised; lengthen "
                  "the period or use a lighter protocol",
                  scans.back().name, fmt::join(terms, " + "), 100 * load, 100 * kMostLoad));
}

[[noreturn]] void refuse_stretch(const std::vector<ScanDemand>& scans, Duration stretch, Duration blocked,
                                 Duration needed) {
  std::string terms;
  for (const ScanDemand& scan : scans) {
    if (const long frames = frames_within(scan, stretch); frames > 0) {
      terms += fmt::format("{} x {:.3g} ms for {} + ", frames, to_ms(scan.cost), scan.name);
    }
  }
  throw Refusal(
      fmt::format("{} is refused: {}{:.3g} ms for work that is already on the device = {:.4g} ms can fall "
                  "due within {:.4g} ms; lengthen the deadline or use a lighter protocol",
                  scans.back().name, terms, to_ms(blocked), to_ms(needed), to_ms(stretch)));
}

}  // namespace

double load_of(const ScanDemand& scan) { return to_ms(scan.cost) / to_ms(scan.period); }

Duration check_schedulable(const std::vector<ScanDemand>& scans, const DeviceDelays& delays,
                           Duration least_deadline) {
  check_load(scans);
  Duration slack = kForever;
  for (Duration stretch = least_deadline - Duration(1); !scans.empty();) {
    // Demand rises only at deadlines.
    Duration next = Duration::max();
    for (const ScanDemand& scan : scans)
      next = std::min(next, scan.deadline + frames_within(scan, stretch) * closest_spacing(scan));
    stretch = next;

    const Duration blocked = blocking(scans, delays, stretch);
    Duration needed = blocked;
    Duration envelope = blocked;  // above the demand from here on, and rising more slowly than time
    for (const ScanDemand& scan : scans) {
      needed += frames_within(scan, stretch) * scan.cost;
      const Duration spacing = closest_spacing(scan);
      envelope +=
          scaled(std::max(Duration{}, stretch + spacing - scan.deadline), to_ms(scan.cost) / to_ms(spacing));
    }
    if (needed > stretch) refuse_stretch(scans, stretch, blocked, needed);
    slack = std::min(slack, stretch - needed);
    if (stretch - envelope >= slack) break;
  }
  return slack;
}

}  // namespace tactus::sched
