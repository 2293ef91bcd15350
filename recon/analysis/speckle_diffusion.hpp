// Smooths speckle and noise, and keeps edges; see kernels/analysis/diffusion_kernels.hpp.
#pragma once

#include <array>
#include <optional>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"

namespace tactus::analysis {

struct DiffusionOptions {
  int steps = 4;  ///< at least 1
  /// q₀: the deviation of uniform tissue over its mean. Without it, each frame's is measured.
  std::optional<float> speckle = {};
};

class SpeckleDiffusion {
 public:
  SpeckleDiffusion(Stream& stream, ArrayView<const float> image, const DiffusionOptions& options);

  /// Queues the work, which can be recorded.
  void run();
  /// The image is finite and not negative, whatever the input holds.
  ArrayView<const float> image() const { return {images_[0].data(), matrix_}; }

 private:
  void diffuse(const float* from, float decay, float* to);

  Stream& stream_;
  Extent matrix_;
  const float* input_;
  DiffusionOptions options_;
  Buffer<float> speckle_variance_;
  std::array<Buffer<float>, 2> images_;
};

}  // namespace tactus::analysis
