// Images that are computed where they are read, so that a chain of filters costs one pass over memory.
//
//   source  float operator()(x, y), such as a Plane
//   filter  float operator()(at, x, y), where at(dx, dy) is its input up to kReachX and kReachY pixels away
//   sink    void operator()(x, y, value)
//
// Every filter sees its input's border pixels repeated outwards, so a chain gives the same values whether it
// is rendered at once or filter by filter. See render.hpp.
#pragma once

#include "kernels/portable.hpp"

namespace tactus {

struct Plane {
  const float* pixels;
  int width;

  TACTUS_PORTABLE float operator()(int x, int y) const { return pixels[y * width + x]; }
};

struct StorePixel {
  float* pixels;
  int width;

  TACTUS_PORTABLE void operator()(int x, int y, float value) const { pixels[y * width + x] = value; }
};

template <int Pitch>
struct Neighbours {
  const float* centre;

  TACTUS_PORTABLE float operator()(int dx, int dy) const { return centre[dy * Pitch + dx]; }
};

/// Only the outermost filter of an expression runs exactly once for each pixel, so only that may keep state.
template <class Input, class Filter>
struct Filtered {
  static constexpr int kReachX = Filter::kReachX;
  static constexpr int kReachY = Filter::kReachY;

  Input input;
  Filter filter;
};

template <class Input, class Filter, int = Filter::kReachX>
Filtered<Input, Filter> operator|(const Input& input, const Filter& filter) {
  return {input, filter};
}

template <class Image>
inline constexpr bool kIsFiltered = false;
template <class Input, class Filter>
inline constexpr bool kIsFiltered<Filtered<Input, Filter>> = true;

template <class At>
TACTUS_PORTABLE float mean_of_3x3(const At& at) {
  const auto row = [&](int dy) TACTUS_INLINE_LAMBDA { return at(-1, dy) + at(0, dy) + at(1, dy); };
  return (row(-1) + row(0) + row(1)) * (1.0F / 9);
}

}  // namespace tactus
