// The heart phantom as a scanner would present it, and the measure of how well it was reconstructed.
#pragma once

#include <span>
#include <string>

#include "io/scan.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"

namespace tactus::tools {

inline constexpr float kPhantomFieldOfViewMm = 320;
inline constexpr float kPhantomSliceMm = 8;
inline constexpr int kPhantomNoiseReadouts = 16;

io::ScanDescription describe_phantom(const mri::PhantomOptions& options);

io::KspaceFrame phantom_frame(const mri::HeartPhantom& phantom, int index);

/// Returns CSV with a row for each frame: the true state of the heart, of the breath and of the events.
std::string phantom_truth_table(const mri::HeartPhantom& phantom, int matrix, int frames);

/// Measures the relative L2 error of magnitude images, after fitting one scale factor to all of them.
class ImageError {
 public:
  void add(std::span<const float> image, std::span<const float> truth);
  double error() const;
  /// Says how much brighter than the truth the images are.
  double gain() const { return cross_ / truth_energy_; }
  /// The factor that brings the images closest to the truth.
  double fitted_scale() const { return cross_ / image_energy_; }

 private:
  double image_energy_ = 0;
  double cross_ = 0;
  double truth_energy_ = 0;
};

}  // namespace tactus::tools
