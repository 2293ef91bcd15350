#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <optional>
#include <string>

#include "tools/latency/stopwatch.hpp"

namespace tactus::tools {

/// Draws on standard error if that is a terminal, and erases itself at its end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label) : label_(std::move(label)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (visible_) std::fputs("\r\033[K", stderr);
  }

  /// This is cheap enough to call for every frame. `share` goes from 0 to 1.
  void update(double share, std::optional<long> frames = {}) {
    constexpr int kBarWidth = 24;
    constexpr double kRedrawMs = 100;
    if (!visible_ || watch_.elapsed_ms() < next_drawing_ms_) return;
    next_drawing_ms_ = watch_.elapsed_ms() + kRedrawMs;
    std::string bar(static_cast<std::size_t>(kBarWidth * std::clamp(share, 0.0, 1.0)), '#');
    bar.resize(kBarWidth, '.');
    const std::string text = frames ? std::to_string(*frames) + " frames  " + label_ : label_;
    std::fprintf(stderr, "\r[%s] %3.0f%%  %s\033[K", bar.c_str(), 100 * share, text.c_str());
  }

 private:
  std::string label_;
  bool visible_ = isatty(STDERR_FILENO) != 0;
  Stopwatch watch_;
  double next_drawing_ms_ = 0;
};

}  // namespace tactus::tools
