#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace tactus::xray {

/// There has to be at least one value, and the share is below 1.
inline float quantile(std::vector<float> values, double share) {
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(share * values.size());
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

/// Samples some thousands of an image's pixels, a prime number apart so that they form no columns.
inline float sampled_quantile(std::span<const float> pixels, double share) {
  const std::size_t step = pixels.size() < 50'000 ? 1 : pixels.size() < 1'000'000 ? 13 : 251;
  std::vector<float> samples;
  for (std::size_t pixel = 0; pixel < pixels.size(); pixel += step) samples.push_back(pixels[pixel]);
  return quantile(std::move(samples), share);
}

}  // namespace tactus::xray
