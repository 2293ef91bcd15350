// Plays the part of a scanner over ZeroMQ, and times the replies. See docs/clients.md.
#pragma once

#include <algorithm>
#include <functional>

#include "tools/client/connection.hpp"
#include "tools/client/message_grouper.hpp"

namespace tactus::client {

struct Pacing {
  std::optional<double> period_ms;  ///< empty: as fast as the service takes the frames
  bool may_drop = false;            ///< whether the scan runs with overrun=drop
};

struct SendHooks {
  /// Sees images and texts in order, on a thread of its own. An exception ends the scan.
  std::function<void(const io::mrd::Message&)> take_reply;
  /// Is called about ten times a second, and may throw.
  std::function<void()> check;
};

struct TimedImage {
  std::int64_t frame;
  float latency_ms;
  bool is_late;
  bool is_cut;
};

struct SendResult {
  std::int64_t frames = 0;
  int frames_per_image = 1;  ///< more if the protocol takes echoes and sets together
  bool looks_ahead = false;  ///< whether the images wait for later frames, which their latencies then include
  std::vector<TimedImage> images;
  std::int64_t answered_frames = 0;  ///< fewer than the images if a frame gives several

  std::int64_t late() const { return std::ranges::count(images, true, &TimedImage::is_late); }
  std::int64_t cut() const { return std::ranges::count(images, true, &TimedImage::is_cut); }
  std::int64_t dropped() const { return frames / frames_per_image - answered_frames; }
  /// Returns 0 if there are no images.
  double latency_ms(int percentile) const;
};

/// Sends a whole scan, and returns once it has ended. Throws an Error with the service's words if it fails.
SendResult send_scan(Connection& connection, MessageGrouper& groups, Pacing pacing, SendHooks hooks);

}  // namespace tactus::client
