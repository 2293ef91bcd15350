// Plays the part of a scanner over ZeroMQ, and times the replies. See docs/clients.md.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>

#include "tools/client/burst_reader.hpp"
#include "tools/client/channel.hpp"

namespace tactus::client {

struct Pacing {
  std::optional<double> period_ms;  ///< empty: as fast as the service takes the frames
  bool may_drop = false;            ///< whether the scan runs with overrun=drop
};

struct SendHooks {
  /// Sees images and texts in order, on a thread of its own. An exception ends the scan.
  std::function<void(const io::mrd::Message&)> take_reply = [](const io::mrd::Message&) {};
  /// Is called about ten times a second, and may throw.
  std::function<void()> check = [] {};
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
  std::vector<TimedImage> images;

  std::int64_t late() const { return std::ranges::count(images, true, &TimedImage::is_late); }
  std::int64_t cut() const { return std::ranges::count(images, true, &TimedImage::is_cut); }
  std::int64_t dropped() const { return frames / frames_per_image - std::ssize(images); }
  /// 0 without images.
  double latency_ms(int percentile) const;
};

/// One thread reads ahead and another takes the replies, so the caller's only sends, receives and reads the
/// clock.
class Sender {
 public:
  Sender(Connection& connection, BurstReader& bursts, Pacing pacing, SendHooks hooks = {});
  /// Closes a scan that has not ended.
  ~Sender();

  /// Once. Throws an Error with the service's words if the scan fails.
  SendResult run();

 private:
  std::optional<Burst> next_burst();
  void wait_for_room();
  void send(Burst& burst);
  void send(Outgoing& message);
  /// Takes what has come, or else waits for it until `end` at most.
  void listen(Clock::time_point end, bool to_send = false);
  void take(Packet reply, Clock::time_point time);
  void count_image(std::string_view attributes, Clock::time_point time);

  Connection& connection_;
  Pacing pacing_;
  bool has_spare_cores_ = std::thread::hardware_concurrency() >= 8;
  SendHooks hooks_;
  std::optional<Clock::time_point> due_;  ///< when the frame before was to end
  Clock::time_point next_check_;
  std::deque<Clock::time_point> in_flight_;  ///< when the latest frames ended
  Packet incoming_;
  SendResult result_;
  bool has_sent_close_ = false;
  bool is_closed_ = false;
  Channel<Burst> bursts_;
  Channel<Packet> replies_;
  std::future<void> reading_;
  std::future<void> taking_;
};

}  // namespace tactus::client
