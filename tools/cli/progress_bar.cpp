#include "tools/cli/progress_bar.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace tactus::tools {

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), visible_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::update(double share, std::optional<long> frames) {
  constexpr int kWidth = 24;
  constexpr double kRedrawMs = 100;
  if (!visible_ || watch_.elapsed_ms() < next_drawing_ms_) return;
  next_drawing_ms_ = watch_.elapsed_ms() + kRedrawMs;
  std::string bar(static_cast<std::size_t>(kWidth * std::clamp(share, 0.0, 1.0)), '#');
  bar.resize(kWidth, '.');
  const std::string text = frames ? "frame " + std::to_string(*frames) + "  " + label_ : label_;
  std::fprintf(stderr, "\r[%s] %3.0f%%  %s\033[K", bar.c_str(), 100 * share, text.c_str());
}

}  // namespace tactus::tools
