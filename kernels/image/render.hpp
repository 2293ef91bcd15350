// Evaluates an image expression tile by tile: in shared memory on the GPU, and in the cache on the CPU.
// For the GPU, one .cu file has to instantiate each pair of image and sink with the macro of cuda/render.cuh.
#pragma once

#include <variant>

#include "kernels/cpu/cpu_render.hpp"
#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/cuda/declarations.hpp"

namespace tactus {

/// Calls sink(x, y, value) once for each pixel of those rows, unless `skip` points to a non-zero flag in
/// device memory. Sources are read beyond the filters' reach, but what they hold there does not count.
template <class Image, class Sink>
void render(Stream& stream, Extent extent, Range rows, const Image& image, const Sink& sink,
            const int* skip) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::render(stream, extent, rows, image, sink, skip);
  }
  as_cpu(stream).run([=] {
    if (skip == nullptr || *skip == 0) cpu::render(extent, rows, image, sink);
  });
}

template <class Image, class... Sinks>
void render(Stream& stream, Extent extent, Range rows, const Image& image, const std::variant<Sinks...>& sink,
            const int* skip) {
  std::visit([&](const auto& chosen) { render(stream, extent, rows, image, chosen, skip); }, sink);
}

template <class Image, class Sink>
void render(Stream& stream, Extent extent, const Image& image, const Sink& sink, const int* skip = nullptr) {
  render(stream, extent, Range{0, extent.height}, image, sink, skip);
}

}  // namespace tactus
