// A registration whose answer is known: a head made of ellipsoids, as a CT and in exact projections.
#pragma once

#include <vector>

#include "kernels/math/transform.hpp"
#include "recon/registration/registration.hpp"

namespace tactus::registration {

struct SimulationOptions {
  int voxels_per_side = 256;  ///< divide a cube of 256 mm about the origin
  /// The detector is as wide as the cube's far face, so every ray of a view along an axis crosses all of it.
  Extent matrix{256, 256};
  std::vector<double> angles_degrees{0, 90};  ///< place the source about z
  Transform truth = rigid_motion({0.07, -0.09, 0.06}, {8, -6, 7});
  double photons = 10'000;  ///< reach each pixel in air; 0 gives no noise
  double scatter = 0;       ///< as a share of the mean primary radiation
  int instruments = 0;      ///< are steel rods across the field, which the CT lacks
  unsigned seed = 1;        ///< of the noise and the instruments
};

struct SimulatedRegistration {
  explicit SimulatedRegistration(const SimulationOptions& options = {});

  /// Replaces the views and the truth, and keeps the CT.
  void expose(const SimulationOptions& options);

  /// Prepares the CT, on the host. The search starts at the identity.
  Problem problem(Stream& stream) const { return {std::make_shared<PreparedCt>(stream, ct), views}; }
  /// The mean distance from their true places of the corners of a cube of 100 mm in the head.
  double error_mm(const Transform& pose) const;

  Volume ct;
  std::vector<View> views;
  Transform truth{};
};

/// These keep a GPU busy: with two views, each finalist surveys up to 84 DRRs a round, at every level.
inline Options wide_search(int finalists = 8) {
  return {.candidates = finalists, .finalists = finalists, .reach = Reach::kLocal};
}

}  // namespace tactus::registration
