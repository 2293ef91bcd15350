// What the heart phantom shows at any time: an axial slice of a chest, as ellipses and Gaussian blobs.
// Lengths are in fields of view from the centre, and y points down the image, towards the back.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <vector>

#include "recon/mri/phantom/physiology.hpp"

namespace tactus::mri {

/// Holds x and y as its real and imaginary part.
using SlicePoint = std::complex<double>;

struct Ellipse {
  double contrast;  ///< Added to what lies beneath.
  double x;
  double y;
  double half_width;
  double half_height;
  double tilt_rad = 0;
  std::complex<double> axis = std::polar(1.0, tilt_rad);

  /// Maps the unit disc onto the ellipse.
  SlicePoint point(std::complex<double> in_disc) const {
    return SlicePoint(x, y) + axis * SlicePoint(half_width * in_disc.real(), half_height * in_disc.imag());
  }
};

/// Round Gaussians of one size.
struct Blobs {
  double sigma;
  std::vector<SlicePoint> centres = {};
  std::vector<double> contrasts = {};  ///< At the centres, added to what lies beneath.
};

/// Where to look for the heart's parts and for the events.
struct Landmarks {
  SlicePoint left_ventricle;
  SlicePoint right_ventricle;
  SlicePoint septum;   ///< The lesion's place.
  double cavity_area;  ///< Of the left ventricle, with its papillary muscles.
  std::optional<SlicePoint> catheter_tip = {};
};

struct ChestSlice {
  std::vector<Ellipse> ellipses;
  std::vector<Blobs> blobs;
  Landmarks landmarks;
};

class Chest {
 public:
  /// Has no texture.
  Chest() = default;
  /// Each subject has another texture.
  explicit Chest(std::uint32_t subject);

  ChestSlice slice(const BodyState& state) const;

 private:
  /// A blob of texture. It keeps its place between the two borders of its tissue, and so moves with them.
  struct Grain {
    int tissue;
    std::complex<double> direction;
    double depth;  ///< From 0 at the inner border to 1 at the outer one.
    double contrast;

    SlicePoint centre(const std::vector<Ellipse>& ellipses) const;
  };

  std::vector<std::vector<Grain>> grains_;  ///< [scale][grain]
};

}  // namespace tactus::mri
