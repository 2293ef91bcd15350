// All that a reconstruction needs to know of its geometry, worked out once for all slabs.
#pragma once

#include "kernels/tomo/volume_kernels.hpp"
#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

struct MetalModel;

/// What is done to the line integrals before they are reconstructed.
struct ViewCorrections {
  double hardening = 0;
  Scatter scatter = {};
  std::shared_ptr<const MetalModel> metal = {};
};

struct ReconstructionPlan {
  /// Throws Error. With `settings.finds_axis`, the grid does not depend on the axis. A given grid
  /// takes the place of the one that the settings describe.
  ReconstructionPlan(const ScanGeometry& geometry, Extent detector, const Options& settings,
                     const std::optional<VoxelGrid>& given_grid = {});

  /// Gives the values of a volume on the plan's grid their shape.
  ArrayView<float> volume_in(std::vector<float>& values) const {
    return {values.data(), plane(), static_cast<int>(values.size() / plane().area())};
  }
  Extent plane() const { return {grid.size[0], grid.size[1]}; }
  /// Returns how many views one pass over a slab takes.
  int batch_views() const { return stack.layers - 1; }

  Options options;
  Extent matrix;
  RowViews views;
  VoxelGrid grid;
  StackShape stack;  ///< has a last layer for ones
  int padding = 0;
  std::vector<Range> lit;       ///< all of each row, until a survey says otherwise
  std::vector<float> air;       ///< the level of each view; likewise 1
  ViewCorrections corrections;  ///< are the given ones, until others are found
  std::vector<ViewFan> fans;
  std::vector<Projection> projections;
  Redundancy redundancy;
  TurnWindow window;
  FieldOfView field{};
  /// In tomosynthesis, this is the axis of the grid that the rays follow most closely.
  std::optional<int> depth_axis;
  std::vector<std::string> warnings;
};

/// Returns the options with which FDK stands in for their method.
Options for_fdk(Options options);

}  // namespace tactus::tomo
