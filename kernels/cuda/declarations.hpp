// What plain C++ sees of map.cuh, work_items.cuh, render.cuh and histogram.cuh.
#pragma once

#include "kernels/extent.hpp"
#include "kernels/image/histogram_bins.hpp"
#include "kernels/range.hpp"
#include "kernels/stream.hpp"

namespace tactus::cuda {

template <class Kernel>
void map(Stream& stream, Extent extent, const Kernel& kernel);

template <class Kernel>
void reduce(Stream& stream, int count, const Kernel& kernel);

template <class Kernel>
void yielding_map(Stream& stream, Extent extent, const Kernel& kernel);

template <class Image, class Sink>
void render(Stream& stream, Extent extent, Range rows, const Image& image, const Sink& sink, const int* skip);

template <class Kernel>
void histogram(Stream& stream, int count, const Kernel& kernel, Histogram* result);

}  // namespace tactus::cuda
