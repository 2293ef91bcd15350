#pragma once

#include <optional>
#include <span>
#include <vector>

namespace tactus::xray {

/// Each pixel's mean over some frames, and how it goes with temperature, by Welford's updates.
class PixelStatistics {
 public:
  void add(std::span<const float> counts, std::optional<float> temperature_c);

  int frames() const { return frames_; }
  const std::vector<float>& means() const { return means_; }
  /// The temperature is known if every frame had one.
  std::optional<float> mean_temperature_c() const;
  /// Returns no slopes unless the temperatures are spread well enough for a fit.
  std::vector<float> slopes_per_kelvin() const;
  /// What the temperature leaves unexplained. Empty for too few frames.
  std::vector<float> variances() const;

 private:
  bool fits_temperature() const;

  int frames_ = 0;
  int frames_with_temperature_ = 0;
  float mean_temperature_c_ = 0;
  float temperature_squares_ = 0;
  std::vector<float> means_;
  std::vector<float> squares_;
  std::vector<float> products_;  ///< sums the products of count and temperature
};

/// The darks or the flats that come in a row. A blank or saturated one would spoil their mean, and the first
/// may be such a one, so they are kept in groups of about equal brightness, of which the largest counts.
class FrameGroups {
 public:
  /// `tolerance` is the share by which a frame's median may differ from the last of its group.
  explicit FrameGroups(float tolerance) : tolerance_(tolerance) {}

  void add(std::span<const float> counts, std::optional<float> temperature_c);
  int frames() const { return frames_; }
  /// Leaves no frames behind.
  PixelStatistics take_largest_group();

 private:
  struct Group {
    float median;
    float spread;
    PixelStatistics statistics;
  };

  float tolerance_;
  int frames_ = 0;
  std::vector<Group> groups_;
};

}  // namespace tactus::xray
