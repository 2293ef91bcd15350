// The C-arm phantom through a protocol, and measures of images.
#pragma once

#include <cmath>
#include <functional>

#include "tools/selftest/xray_run.hpp"
#include "tools/simulate/simulated_carm.hpp"

namespace tactus::protocols {

using tools::Assignments;
using tools::XrayRun;
using Image = XrayRun::Image;

inline constexpr Extent kPanel{192, 160};

/// Calibrated, and ready for the first image.
struct CarmScene {
  CarmScene(Stream& stream, const std::string& protocol, const Assignments& settings = {},
            const xray::CarmOptions& options = {.matrix = kPanel})
      : carm(options), run(stream, carm.description(), protocol, settings) {
    for (int index = 0; index < carm.calibration_frames(); ++index) run.add(carm.next());
  }

  /// The last of so many images.
  Image play(int frames) {
    Image image;
    for (int index = 0; index < frames; ++index) image = run.add(carm.next());
    return image;
  }

  tools::SimulatedCarm carm;
  XrayRun run;
};

inline Image paint(const std::function<double(int, int)>& formula) {
  Image image(kPanel.area());
  for (int pixel = 0; pixel < kPanel.area(); ++pixel)
    image[pixel] = formula(pixel % kPanel.width, pixel / kPanel.width);
  return image;
}

/// NaN if any of the chosen pixels is, or if none is chosen.
inline double rms_difference(
    const Image& a, const Image& b, const std::function<bool(int)>& is_chosen = [](int) { return true; }) {
  double sum = 0;
  double count = 0;
  for (int pixel = 0; pixel < std::ssize(a); ++pixel) {
    if (!is_chosen(pixel)) continue;
    sum += std::pow(a[pixel] - b.at(pixel), 2);
    ++count;
  }
  return std::sqrt(sum / count);
}

}  // namespace tactus::protocols
