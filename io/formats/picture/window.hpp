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

/// Chooses a window for an image's shown_values(). Phase and display greys get their whole range, and a
/// quantity its full scale. Other images get from zero to just above all but the brightest specks. A blank
/// image gets an empty window.
Window choose_window(ImageKind kind, std::span<const float> shown, float full_scale = 0);

inline Window wider(const Window& one, const Window& other) {
  return other.width() > one.width() ? other : one;
}

/// A series' window, which it keeps until its brightness changes tenfold. That of a quantity is fixed.
class SteadyWindow {
 public:
  /// Returns true if the window was chosen anew.
  bool follow(const ImageView& image);
  const Window& get() const { return window_; }

 private:
  Window window_;
  float level_ = 0;  // the level of the image that the window was chosen for
};

}  // namespace tactus::io
