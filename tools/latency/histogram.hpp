#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace tactus::tools {

/// Counts latencies from a microsecond to a quarter of an hour, in bins that are each 0.5% wide.
class LatencyHistogram {
 public:
  void add(double latency_ms) {
    const double bin = std::ceil(std::log(std::max(latency_ms / kLeastMs, 1.0)) / kLogWidth);
    ++bins_[static_cast<std::size_t>(std::min<double>(bin, bins_.size() - 1))];
    ++count_;
    most_ms_ = std::max(most_ms_, latency_ms);
  }

  std::uint64_t count() const { return count_; }
  double most_ms() const { return most_ms_; }

  /// Returns the upper end of the bin, so that the figure is never too good.
  double quantile_ms(double share) const {
    std::uint64_t below = 0;
    for (std::size_t bin = 0; bin + 1 < bins_.size(); ++bin) {
      below += bins_[bin];
      if (below > share * count_) return std::min(most_ms_, kLeastMs * std::exp(bin * kLogWidth));
    }
    return most_ms_;
  }

 private:
  static constexpr double kLeastMs = 1e-3;
  static constexpr double kLogWidth = 0.005;

  std::array<std::uint32_t, 4128> bins_{};
  std::uint64_t count_ = 0;
  double most_ms_ = 0;
};

}  // namespace tactus::tools
