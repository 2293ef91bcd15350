// render on the CPU: a thread takes a tile, and each row of each filter is a SIMD loop.
#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/vectorized.hpp"
#include "kernels/extent.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/range.hpp"

namespace tactus::cpu {

inline constexpr int kTileWidth = 512;
inline constexpr int kTileHeight = 32;

/// Writes to a tile whose first pixel is (left, top) of the image.
template <int Pitch>
struct StoreInTile {
  float* tile;
  int left;
  int top;

  TACTUS_PORTABLE void operator()(int x, int y, float value) const {
    tile[(y - top) * Pitch + x - left] = value;
  }
};

struct Row {
  const float* pixels;
  int left;

  TACTUS_PORTABLE float operator()(int x, int /*y*/) const { return pixels[x - left]; }
};

/// A filter on a tile, as a source.
template <int Pitch, class Filter>
struct FilteredTile {
  const float* tile;
  int left;
  int top;
  Filter filter;

  TACTUS_PORTABLE float operator()(int x, int y) const {
    return filter(Neighbours<Pitch>{tile + (y - top) * Pitch + x - left}, x, y);
  }
};

template <class Source, class Sink>
TACTUS_WIDELY_VECTORIZED void render_row(const Source source, const Sink sink, int left, int right, int y) {
#pragma omp simd
  for (int x = left; x < right; ++x) sink(x, y, source(x, y));
}

template <class Sink>
inline constexpr bool kOnlyStores = std::is_same_v<Sink, StorePixel>;
template <int Pitch>
inline constexpr bool kOnlyStores<StoreInTile<Pitch>> = true;

/// Fills the part of a tile that lies outside the image.
template <int Width, int Height>
void repeat_border(float* tile, Extent extent, int left, int top) {
  const int first_column = std::max(-left, 0);
  const int end_column = std::min(extent.width - left, Width);
  const int first_row = std::max(-top, 0);
  const int end_row = std::min(extent.height - top, Height);
  for (float* row = tile + first_row * Width; row != tile + end_row * Width; row += Width) {
    std::fill(row, row + first_column, row[first_column]);
    std::fill(row + end_column, row + Width, row[end_column - 1]);
  }
  for (int row = 0; row < Height; ++row) {
    const int nearest = std::clamp(row, first_row, end_row - 1);
    if (nearest != row) std::copy_n(tile + nearest * Width, Width, tile + row * Width);
  }
}

/// Renders the pixels of the image within Width × Height from (left, top), and above `end_row`.
template <int Width, int Height, class Image, class Sink>
void render_tile(Extent extent, int end_row, const Image& image, const Sink& sink, int left, int top) {
  if constexpr (kIsFiltered<Image>) {
    constexpr int kWidth = Width + 2 * Image::kReachX;
    constexpr int kHeight = Height + 2 * Image::kReachY;
    alignas(64) float tile[kWidth * kHeight];
    const StoreInTile<kWidth> store{tile, left - Image::kReachX, top - Image::kReachY};
    render_tile<kWidth, kHeight>(extent, extent.height, image.input, store, store.left, store.top);
    repeat_border<kWidth, kHeight>(tile, extent, store.left, store.top);
    const FilteredTile<kWidth, decltype(image.filter)> filtered{tile, store.left, store.top, image.filter};
    if constexpr (kOnlyStores<Sink>) {
      render_tile<Width, Height>(extent, end_row, filtered, sink, left, top);
    } else {
      // In one loop, a filter and a sink with work of its own run out of registers.
      alignas(64) float row[Width];
      for (int y = top; y < std::min(top + Height, end_row); ++y) {
        render_tile<Width, 1>(extent, end_row, filtered, StoreInTile<Width>{row, left, y}, left, y);
        render_tile<Width, 1>(extent, end_row, Row{row, left}, sink, left, y);
      }
    }
  } else {
    for (int y = std::max(top, 0); y < std::min(top + Height, end_row); ++y) {
      render_row(image, sink, std::max(left, 0), std::min(left + Width, extent.width), y);
    }
  }
}

template <class Image, class Sink>
void render(Extent extent, Range rows, const Image& image, const Sink& sink) {
  const int columns = divide_up(extent.width, kTileWidth);
  const int tiles = columns * divide_up(rows.size(), kTileHeight);
#pragma omp parallel for if (tiles > 1)
  for (int tile = 0; tile < tiles; ++tile) {
    render_tile<kTileWidth, kTileHeight>(extent, rows.end, image, sink, tile % columns * kTileWidth,
                                         rows.begin + tile / columns * kTileHeight);
  }
}

}  // namespace tactus::cpu
