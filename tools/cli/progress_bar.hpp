#pragma once

#include <optional>
#include <string>

#include "tools/latency/stopwatch.hpp"

namespace tactus::tools {

/// Draws on standard error if that is a terminal, and erases itself at its end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Cheap enough for every frame. `share` is from 0 to 1.
  void update(double share, std::optional<long> frames = {});

 private:
  std::string label_;
  bool visible_;
  Stopwatch watch_;
  double next_drawing_ms_ = 0;
};

}  // namespace tactus::tools
