// Which values a viewer shows as black and as white.
#pragma once

#include <span>

#include "io/image_sink.hpp"

namespace tactus::io {

struct Window {
  float black = 0;
  float white = 0;

  bool empty() const { return white <= black; }
  float center() const { return (black + white) / 2; }
  float width() const { return white - black; }
};

/// From an image's shown_values(): the whole range for phase and for display greys; else from zero to just
/// above all but the brightest specks. Empty for a blank image.
Window choose_window(ImageKind kind, std::span<const float> shown);

/// A series' window, which it keeps until its brightness changes tenfold.
class SteadyWindow {
 public:
  /// True if the window was chosen anew.
  bool follow(const ImageView& image);
  const Window& get() const { return window_; }

 private:
  Window window_;
  float level_ = 0;  // of the image that it was chosen for
};

}  // namespace tactus::io
