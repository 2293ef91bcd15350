// Convolution with kernels of odd sides up to 31, whose middle lies on the pixel. The image's border pixels
// are repeated outwards.
#pragma once

#include <functional>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/stream.hpp"

namespace tactus::xray {

inline constexpr int kMostKernelSide = 31;

struct ConvolutionImages {
  Extent matrix;
  const float* input;
  float* output;
};

/// Puts the work on the stream, and owns what that needs.
using Convolution = std::function<void()>;

Convolution plan_separable(Stream& stream, const ConvolutionImages& images,
                           const std::vector<float>& along_rows, const std::vector<float>& along_columns);

/// The weights are in host memory. Kernels beyond 9 × 9 go through the FFT.
Convolution plan_general(Stream& stream, const ConvolutionImages& images, ArrayView<const float> weights);

/// 2 · reach + 1 weights that add up to 1.
std::vector<float> gaussian(float sigma_px, int reach);
/// The weights reach as far as they matter, or as a kernel can.
std::vector<float> gaussian(float sigma_px);

}  // namespace tactus::xray
