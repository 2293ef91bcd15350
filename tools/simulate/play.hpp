// Plays the part of a scanner.
#pragma once

#include <functional>
#include <thread>

#include "protocols/scan/live_scan.hpp"

namespace tactus::tools {

struct PacingHooks {
  std::function<void()> on_start = [] {};  ///< before the first image arrives
  std::function<void(sched::Time)> sleep_until = [](sched::Time due) { std::this_thread::sleep_until(due); };
};

/// Returns false at the end.
using ReadFrame = std::function<bool(io::Frame&)>;

/// Warms the scan up on its first image, and then hands in one image each period.
void play_paced(const ReadFrame& read, protocols::LiveScan& scan, const PacingHooks& hooks);

/// As fast as the scan takes them.
void play_unpaced(const ReadFrame& read, protocols::LiveScan& scan);
/// The protocol for that: it neither cuts, drops nor holds an image.
protocols::Protocol unpaced(protocols::Protocol protocol);

}  // namespace tactus::tools
