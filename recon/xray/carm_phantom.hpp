// A simulated C-arm: a flat panel with all its faults looks at a collimated chest, in which a guide wire
// advances along an artery while contrast agent is injected.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/extent.hpp"

namespace tactus::xray {

struct CarmOptions {
  Extent matrix{512, 512};
  float photons = 2000;         ///< reach a pixel in the open beam
  float defect_share = 0.004F;  ///< about half of them in lines
  float motion_px = 1.5F;       ///< how far breathing moves the anatomy
  float lag_share = 0;  ///< is the part of a frame that comes late, with a time constant of kLagFrames
  float warming_k = 0;  ///< is added from each frame to the next
  float contrast = 1;   ///< scales the injection
  std::uint32_t seed = 0;
};

class CarmPhantom {
 public:
  static constexpr float kFullScale = 16383;
  static constexpr float kLagFrames = 3;
  static constexpr float kStartTemperatureC = 30;
  static constexpr int kInjectionFrame = 8;

  explicit CarmPhantom(const CarmOptions& options);

  /// The transmission without noise.
  std::vector<float> truth(int frame) const;
  /// Returns the anatomy's shift along x. It moves half as far along y.
  float shift_px(int frame) const;
  float temperature_c(int frame) const { return kStartTemperatureC + options_.warming_k * frame; }
  const std::vector<std::uint8_t>& defects() const { return defects_; }

  // Each read-out has noise of its own. With lag, images have to be taken in order.

  std::vector<std::uint16_t> dark(float temperature_c);
  std::vector<std::uint16_t> flat();
  std::vector<std::uint16_t> image(int frame);

 private:
  void build_panel();
  void grow_artery(float x, float y, float angle, float radius, float length, float start, int generation);
  std::vector<std::uint16_t> read_out(const std::vector<float>& transmission, float temperature_c,
                                      float lag_share);

  CarmOptions options_;
  std::uint64_t readouts_ = 0;
  std::vector<float> gains_;
  std::vector<float> offsets_;
  std::vector<float> offsets_per_kelvin_;
  std::vector<std::uint8_t> defects_;
  std::vector<float> trapped_;
  std::vector<float> lumen_;                   ///< the arteries' thickness, in widths of the image
  std::vector<float> path_;                    ///< the length of the way there from the catheter
  std::vector<std::pair<float, float>> wire_;  ///< in pixels, half a pixel apart
};

}  // namespace tactus::xray
