// Runs phantom frames through a protocol.
#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "tools/selftest/xray_run.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::protocols {

using Image = std::vector<float>;
using tools::Assignments;

inline constexpr mri::PhantomOptions kSmall{
    .matrix = 64, .coils = 4, .spokes = 21, .frames_per_beat = 50, .plain = true};

/// Twofold oversampled lines: every `step`th, and all of the central 16. Like the truth, it ends at the disc.
inline io::KspaceFrame cartesian_frame(const mri::HeartPhantom& phantom, int step) {
  constexpr int kMatrix = kSmall.matrix;
  std::vector<KPoint> trajectory;
  for (int y = -kMatrix / 2; y < kMatrix / 2; ++y) {
    if (y % step != 0 && std::abs(y) > 8) continue;
    for (int x = -kMatrix; x < kMatrix; ++x) {
      const KPoint k{0.5F * x, static_cast<float>(y)};
      trajectory.push_back(std::hypot(k.x, k.y) <= 0.5 * kMatrix ? k : KPoint{NAN, NAN});
    }
  }
  return {{}, phantom.sample(trajectory, 2 * kMatrix, 0)};
}

inline io::ScanDescription cartesian_scan() {
  io::ScanDescription scan = tools::describe_phantom(kSmall);
  scan.cartesian = {0.5F, 1};
  return scan;
}

class Movie {
 public:
  Movie(Stream& stream, const io::ScanDescription& description, const std::string& protocol = "nlinv",
        const Assignments& settings = {})
      : scan_(stream, tools::configured_protocol(protocol, settings), description) {}

  Image add(const io::KspaceFrame& frame) {
    scan_.submit(frame, slot_);
    slot_.done->wait();
    return {slot_.image.pixels.begin(), slot_.image.pixels.end()};
  }

  /// The last image of frames [first, end).
  Image add(const mri::HeartPhantom& phantom, int first, int end) {
    Image image;
    for (int index = first; index < end; ++index) image = add(tools::phantom_frame(phantom, index));
    return image;
  }

  template <class Value>
  Value finding(const std::string& name) const {
    return std::get<Value>(scan_.findings().begin()->second.at(name));
  }

 private:
  Scan scan_;
  FrameSlot slot_;
};

inline tools::ImageError compare(const Image& image, const Image& truth) {
  tools::ImageError error;
  error.add(image, truth);
  return error;
}

}  // namespace tactus::protocols
