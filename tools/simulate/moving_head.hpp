// A head that moves under a C-arm that turns, on a table that shifts, with a guide wire in one of its
// vessels.
#pragma once

#include <vector>

#include "io/scan.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::tools {

struct MovingHeadOptions {
  int side = 256;
  int planes = 1;
  double photons = 4000;  ///< reach a pixel in the open beam
  int seed = 0;
  int cycle = 120;  ///< All motion repeats after so many frames of a plane.
  double frame_time_ms = 1000.0 / 15;
};

class MovingHead {
 public:
  /// The setting `vessels` that tells the CT's vessels from its bones.
  static constexpr const char* kVesselsHu = "230,600";

  explicit MovingHead(const MovingHeadOptions& options) : options_(options) {}

  io::ScanDescription description() const;
  /// The vessels hold contrast agent here, and not in the frames.
  static Volume ct_hu(int side);
  /// The planes take turns. Any thread may call it.
  io::DetectorFrame frame(int index) const;
  /// Returns what an overlay should find for that frame.
  Transform pose(int index) const;
  /// Returns the mean distance from their true places of the vessels' centre lines.
  double error_mm(const Transform& found, int index) const;

 private:
  double phase_rad(int index) const;

  MovingHeadOptions options_;
};

}  // namespace tactus::tools
