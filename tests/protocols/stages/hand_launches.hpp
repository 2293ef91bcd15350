// The tutorial's kernels, launched as one would without Tactus: from page-locked memory to page-locked
// memory.
#pragma once

#include <functional>

#include "kernels/extent.hpp"

namespace tactus::peer {

enum class Launching { kOneByOne, kAsGraph };

struct Images {
  Extent matrix;
  const float* input;
  float* output;
};

// Each result does a frame, and waits for it.

std::function<void()> box_filter(const Images& images, int radius, int iterations, Launching launching);
/// One by one, the host reads the flag after each pass. The graph has a conditional node.
std::function<void()> conjugate_gradients(const Images& images, float weight, double tolerance,
                                          Launching launching);

}  // namespace tactus::peer
