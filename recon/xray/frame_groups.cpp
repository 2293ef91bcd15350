#include "recon/xray/frame_groups.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "recon/xray/quantile.hpp"

namespace tactus::xray {

void PixelStatistics::add(std::span<const float> counts, std::optional<float> temperature_c) {
  for (std::vector<float>* sums : {&means_, &squares_, &products_}) sums->resize(counts.size());
  const float share = 1.0F / static_cast<float>(++frames_);
  frames_with_temperature_ += temperature_c.has_value();
  const float warming_k = temperature_c.value_or(0) - mean_temperature_c_;
  mean_temperature_c_ += share * warming_k;
  temperature_squares_ += (1 - share) * warming_k * warming_k;
  for (std::size_t pixel = 0; pixel < counts.size(); ++pixel) {
    const float rise = counts[pixel] - means_[pixel];
    means_[pixel] += share * rise;
    squares_[pixel] += (1 - share) * rise * rise;
    products_[pixel] += (1 - share) * rise * warming_k;
  }
}

std::optional<float> PixelStatistics::mean_temperature_c() const {
  return frames_with_temperature_ == frames_ ? std::optional(mean_temperature_c_) : std::nullopt;
}

bool PixelStatistics::fits_temperature() const {
  // With less, a kelvin of warming would add over half of a frame's noise as a fixed pattern.
  constexpr float kLeastSquares = 4;
  return frames_with_temperature_ == frames_ && temperature_squares_ >= kLeastSquares;
}

std::vector<float> PixelStatistics::slopes_per_kelvin() const {
  if (!fits_temperature()) return {};
  std::vector<float> slopes = products_;
  for (float& slope : slopes) slope /= temperature_squares_;
  return slopes;
}

std::vector<float> PixelStatistics::variances() const {
  constexpr int kLeastFrames = 5;
  if (frames_ < kLeastFrames) return {};
  const float explained = fits_temperature() ? 1 / temperature_squares_ : 0;
  std::vector<float> variances(means_.size());
  for (std::size_t pixel = 0; pixel < means_.size(); ++pixel) {
    variances[pixel] = (squares_[pixel] - explained * products_[pixel] * products_[pixel]) / (frames_ - 1);
  }
  return variances;
}

void FrameGroups::add(std::span<const float> counts, std::optional<float> temperature_c) {
  constexpr std::size_t kMostGroups = 4;
  ++frames_;
  const float median = sampled_quantile(counts, 0.5);
  const float spread = sampled_quantile(counts, 0.75) - median;  // darks may lie about zero
  auto group = std::find_if(groups_.begin(), groups_.end(), [&](const Group& other) {
    return std::abs(median - other.median) <=
           tolerance_ * std::max(std::abs(median), std::abs(other.median)) + std::min(spread, other.spread);
  });
  if (group == groups_.end()) {
    if (groups_.size() == kMostGroups) return;
    group = groups_.emplace(group);
  }
  group->median = median;
  group->spread = spread;
  group->statistics.add(counts, temperature_c);
}

PixelStatistics FrameGroups::take_largest_group() {
  frames_ = 0;
  std::vector<Group> groups = std::exchange(groups_, {});
  const auto largest = std::max_element(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return a.statistics.frames() < b.statistics.frames();
  });
  return largest == groups.end() ? PixelStatistics{} : std::move(largest->statistics);
}

}  // namespace tactus::xray
