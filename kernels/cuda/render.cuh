// render on the GPU: a block takes a tile, and keeps the input of each filter in shared memory.
#pragma once

#include "kernels/cuda/declarations.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/image/image_expression.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus::cuda {

inline constexpr int kTileWidth = 64;
inline constexpr int kTileHeight = 32;
inline constexpr int kTileThreads = 256;

/// Calls use(column, row, value_at) for the Width × Height places from (left, top). value_at() computes the
/// image there, or at the nearest pixel that it has.
template <int Width, int Height, class Image, class Use>
__device__ __forceinline__ void visit_tile(Extent extent, const Image& image, int left, int top,
                                           const Use& use) {
  const auto visit = [&](const auto& value_at) {
#pragma unroll
    for (int first = 0; first < Width * Height; first += kTileThreads) {
      const int index = first + threadIdx.x;
      if (first + kTileThreads > Width * Height && index >= Width * Height) break;
      const int column = static_cast<unsigned>(index) % Width;
      const int row = static_cast<unsigned>(index) / Width;
      use(column, row, [&] {
        return value_at(clamped(left + column, 0, extent.width - 1),
                        clamped(top + row, 0, extent.height - 1));
      });
    }
  };
  if constexpr (kIsFiltered<Image>) {
    constexpr int kWidth = Width + 2 * Image::kReachX;
    constexpr int kHeight = Height + 2 * Image::kReachY;
    __shared__ float tile[kWidth * kHeight];
    const int tile_left = left - Image::kReachX;
    const int tile_top = top - Image::kReachY;
    visit_tile<kWidth, kHeight>(
        extent, image.input, tile_left, tile_top,
        [&](int column, int row, const auto& value_at) { tile[row * kWidth + column] = value_at(); });
    __syncthreads();
    visit([&](int x, int y) {
      return image.filter(Neighbours<kWidth>{tile + (y - tile_top) * kWidth + x - tile_left}, x, y);
    });
  } else {
    visit(image);
  }
}

template <class Image, class Sink>
__global__ void __launch_bounds__(kTileThreads)
    render_kernel(Extent extent, Range rows, const __grid_constant__ Image image,
                  const __grid_constant__ Sink sink, const int* skip) {
  await_predecessor();
  if (skip != nullptr && *skip != 0) return;
  const int left = blockIdx.x * kTileWidth;
  const int top = rows.begin + blockIdx.y * kTileHeight;
  visit_tile<kTileWidth, kTileHeight>(extent, image, left, top,
                                      [&](int column, int row, const auto& value_at) {
                                        if (left + column < extent.width && top + row < rows.end)
                                          sink(left + column, top + row, value_at());
                                      });
}

template <class Image, class Sink>
void render(Stream& stream, Extent extent, Range rows, const Image& image, const Sink& sink,
            const int* skip) {
  if (rows.empty()) return;
  const dim3 blocks(divide_up(extent.width, kTileWidth), divide_up(rows.size(), kTileHeight));
  launch(stream, render_kernel<Image, Sink>, {blocks, kTileThreads}, extent, rows, image, sink, skip);
}

}  // namespace tactus::cuda

#define TACTUS_GPU_RENDER(Sink, ...) \
  template void cuda::render(Stream&, Extent, Range, const __VA_ARGS__&, const Sink&, const int*)
