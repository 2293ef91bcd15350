#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "io/scan.hpp"
#include "sched/time.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::protocols {
struct FrameSlot;
}

namespace tactus::service {

/// What a series has measured in its last frames.
struct SeriesCurves {
  struct Curve {
    std::string output;
    std::string name;
    std::string unit;
    std::deque<float> values = {};  ///< one for each of `frames`
  };

  std::deque<std::uint64_t> frames = {};
  std::vector<Curve> curves = {};
  LatestImage latest = {};
  std::optional<sched::Duration> period = {};

  /// Returns NaN if the period is unknown.
  double seconds_at(std::uint64_t frame) const;
};

/// Keeps the latest outputs of each series of a scan for the API. Any thread may use it.
class ScanOutputs {
 public:
  struct Summary {
    std::vector<io::SeriesKey> series;           ///< in the order of their first images
    std::vector<bool> is_row;                    ///< for each of the protocol's outputs
    std::vector<protocols::TargetCount> counts;  ///< for each row, over all series
  };

  /// Keeps the first output of one of a frame's results, which `message` encodes, and what its rows measure.
  /// The results have to come in their order.
  void keep_image(const protocols::FrameSlot& slot, int result, std::uint64_t frame, io::SharedBytes message);
  /// Keeps the message of the further output with that index, for the result that was kept last.
  void keep_further_image(std::size_t index, io::SharedBytes message);
  /// Copies the messages, so that the scan's memory can go on to the next scan.
  void return_loans();
  void drop_images();

  bool has_images() const;
  Summary summary() const;
  LatestImage latest(const ImageChoice& choice) const;
  SeriesCurves curves(std::optional<std::size_t> series) const;
  /// Tells of targets that were not found. A note's text changes as the scan goes on, and its key stays.
  std::map<std::string, std::string> notes(bool is_final) const;

 private:
  struct Series {
    io::SeriesKey key;
    std::vector<LatestImage> images = {};  ///< for each of the protocol's outputs
    SeriesCurves history = {};
  };

  mutable std::mutex mutex_;
  std::vector<Series> series_;
  std::size_t latest_series_ = 0;
  std::vector<bool> is_row_;
  std::vector<protocols::TargetCount> counts_;
};

}  // namespace tactus::service
