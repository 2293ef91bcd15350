#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>

#include "tools/latency/timed_frame.hpp"

namespace tactus::service {

/// Writes Prometheus' text format. Names and labels are the program's own, never a client's.
class MetricsText {
 public:
  /// Begins a family of samples.
  MetricsText& family(const std::string& name, const char* type, const char* help);
  MetricsText& sample(double value, const std::string& labels = {}, const char* suffix = "");
  const std::string& text() const { return text_; }

 private:
  std::string family_;
  std::string text_;
};

/// Counts the frames of all scans since the start. Any thread may call it.
class FrameTotals {
 public:
  void count_received();
  void count_unsent();
  void count(const tools::TimedFrame& frame);
  void write(MetricsText& metrics) const;

 private:
  static constexpr std::array kBoundsSeconds{0.00025, 0.0005, 0.001, 0.0015, 0.002, 0.003, 0.005, 0.01,
                                             0.02,    0.05,   0.1,   0.25,   0.5,   1.0,   2.5,   10.0};
  struct Counts {
    std::uint64_t received;
    std::uint64_t unsent;
    std::uint64_t cut;
    std::array<std::uint64_t, 3> by_outcome;
    std::array<std::uint64_t, 4> by_cause;
    std::array<std::uint64_t, kBoundsSeconds.size()> within_bound;
    double latency_seconds;
    std::array<double, tools::kPartKindNames.size()> part_seconds;
  };

  mutable std::mutex mutex_;
  Counts counts_{};
};

}  // namespace tactus::service
