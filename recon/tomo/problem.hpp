// What goes into a tomographic reconstruction, and what comes out. See docs/tomography.md.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/math/volume.hpp"
#include "kernels/xray/calibration.hpp"

namespace tactus::tomo {

enum class Method { kFdk, kSirt, kTomosynthesis };
enum class Filter { kRamp, kSheppLogan, kCosine, kHamming, kHann, kNone };

/// Where the rotation axis is seen on the detector, against where the geometry has it.
struct AxisShift {
  double pixels = 0;        ///< towards higher columns, in the middle row
  double tilt_degrees = 0;  ///< positive if it is further that way in later rows
};

/// The scattered radiation in a view, as shares of three patterns.
struct Scatter {
  double object = 0;   ///< of transmission times line integral, blurred
  double glare = 0;    ///< of transmission, blurred
  double uniform = 0;  ///< of the level of air

  bool is_some() const { return object > 0 || glare > 0 || uniform > 0; }
};

struct CorrectionOptions {
  bool reduces_metal = false;
  std::optional<double> metal_per_mm = {};  ///< the attenuation at which metal begins; default: chosen
  bool finds_hardening = false;
  std::optional<double> hardening = {};  ///< is the coefficient of UndoHardening
  bool finds_scatter = false;
  std::optional<Scatter> scatter = {};

  bool needs_all_views() const { return reduces_metal || finds_hardening || finds_scatter; }
  bool has_any() const { return needs_all_views() || hardening || scatter; }
};

struct Options {
  Method method = Method::kFdk;
  std::optional<std::array<int, 3>> size = {};  ///< default: the field of view
  std::optional<Millimetres> voxel_mm = {};  ///< default: a pixel, as large as it is at the volume's centre
  Millimetres centre = {};

  Filter filter = Filter::kRamp;
  double cutoff = 1;               ///< is the filter's end, as a share of the detector's highest frequency
  double padding = 0.25;           ///< how far a truncated row is continued, as a share of its length
  int ring_pixels = 0;             ///< the widest stripe to suppress
  std::optional<double> air = {};  ///< what a pixel that sees air has after the calibration; default: found
  bool allows_partial = false;     ///< whether to go on although missing rays make the values wrong
  bool finds_axis = false;
  AxisShift axis = {};
  bool clears_outside = true;  ///< whether to clear what lies outside the field of view after FDK
  CorrectionOptions corrections = {};

  int iterations = 10;
  std::optional<int> subsets = {};

  bool has_features = false;
  int most_spots = 50;
  std::optional<double> water_per_mm = {};  ///< if set, the volume is in HU
};

/// One view's counts in host memory, all finite. Copies share that memory.
struct SharedCounts {
  CountsView view;
  std::shared_ptr<const void> owner = {};

  bool has_floats() const { return std::holds_alternative<ArrayView<const float>>(view); }
  std::span<const std::byte> bytes() const {
    return std::visit([](auto counts) { return std::as_bytes(std::span(counts.data, counts.size())); }, view);
  }
};

/// Takes over the memory of a view's counts. Throws an Error if they do not fill `matrix`.
template <class Count>
SharedCounts share_counts(std::vector<Count> counts, Extent matrix) {
  const auto owner = std::make_shared<const std::vector<Count>>(std::move(counts));
  const ArrayView<const Count> flat{owner->data(), {static_cast<int>(owner->size()), 1}};
  return {ArrayView<const Count>{flat.checked("a view", {matrix.area(), 1}), matrix}, owner};
}

/// A scan in host memory.
struct Problem {
  ScanGeometry geometry;
  Calibration calibration;           ///< has the views' matrix; without flats, `flat` is 1
  std::vector<SharedCounts> counts;  ///< has an entry for each view, all of one type

  /// A scan whose views are not kept counts as one of floats.
  bool has_floats() const { return counts.empty() || counts.front().has_floats(); }
  std::size_t view_bytes() const { return std::size_t{has_floats() ? 4U : 2U} * calibration.matrix.area(); }
};

/// A small bright thing, such as a calcification.
struct Spot {
  std::array<int, 3> voxel;
  Millimetres position;
  float contrast;  ///< in the volume's units
  float score;     ///< the contrast over its usual spread
};

struct MetalReport {
  double threshold_per_mm = 0;
  double densest_per_mm = 0;  ///< is the densest voxel of the binned scan
  double volume_mm3 = 0;      ///< is 0 without metal
  bool is_reduced = false;    ///< is false also where that would have added streaks
};

/// What was given or found.
struct CorrectionReport {
  double hardening = 0;
  Scatter scatter = {};
  MetalReport metal = {};
};

struct Result {
  Volume volume;
  AxisShift axis;                     ///< is the one given or found
  std::vector<std::string> warnings;  ///< tell what limits this volume
  // These are filled only with Options::has_features. The values are on the volume's grid.
  std::vector<float> contrast;
  std::vector<float> gradient;
  std::vector<Spot> spots;  ///< the highest score first
  CorrectionReport corrections = {};
};

/// The three slices through the middle of a volume.
struct MiddleSlices {
  VoxelGrid grid;
  std::vector<float> axial;     ///< [j][i]
  std::vector<float> coronal;   ///< [k][i]
  std::vector<float> sagittal;  ///< [k][j]
};

MiddleSlices middle_slices(const Volume& volume);

/// The grid of the result. Throws Error for what cannot be reconstructed, such as a view count other than the
/// geometry's. Cheap, and allocates no volume.
VoxelGrid check_problem(const ScanGeometry& geometry, Extent matrix, int views, const Options& options);

}  // namespace tactus::tomo
