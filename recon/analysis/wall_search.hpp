// The ellipses of a heart's inner and outer wall, in each image of a series. The whole image is searched only
// while no wall is held, which the device decides. Tested by tests/recon/wall_test.cpp.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/analysis/wall_geometry.hpp"
#include "kernels/stream.hpp"

namespace tactus::analysis {

struct WallSearchOptions {
  float least_quality = 0.25F;
  /// The least and the most for a new cavity. Default: 2% of the shorter side, but at least 5 pixels, to 25%.
  std::optional<std::array<float, 2>> cavity_radius_px = {};
  /// A new cavity has to contain it.
  std::optional<Point> cavity_point_px = {};
};

class WallSearch {
 public:
  /// Throws UsageError for hints that do not fit the image.
  WallSearch(Stream& stream, const WallImage& image, const WallSearchOptions& options);
  ~WallSearch();

  /// Queues the work, which can be recorded.
  void run();
  /// The result is in device memory.
  const WallEllipses* ellipses() const;
  /// This flag in device memory tells whether the last frame was searched as a whole.
  const int* has_searched() const;

 private:
  struct Parts;

  Stream& stream_;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace tactus::analysis
