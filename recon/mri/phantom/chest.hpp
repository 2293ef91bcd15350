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
  /// The vessel's lumen or the target. It is among the ellipses too, but here `contrast` is its whole signal.
  std::optional<Ellipse> round_part = {};
};

/// Which slice of the chest is seen. A vessel or a target is uniform, so that its phase can vary in closed
/// form.
struct Anatomy {
  double height_fovs = 0;  ///< Towards the head, from the middle of the heart.
  /// Gives the aorta a wall and this radius in diastole, and lets it move with the beat.
  std::optional<double> vessel_radius_fovs = {};
  bool has_target = false;  ///< A round mass in the right lung. It excludes the vessel.
};

class Chest {
 public:
  /// Has no texture.
  Chest() = default;
  /// Each subject and height has another texture.
  explicit Chest(std::uint32_t subject, const Anatomy& anatomy = {});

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

  Anatomy anatomy_;
  std::vector<std::vector<Grain>> grains_;  ///< [scale][grain]
};

}  // namespace tactus::mri
