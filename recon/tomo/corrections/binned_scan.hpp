#pragma once

#include "recon/tomo/corrections/binning.hpp"
#include "recon/tomo/field_of_view.hpp"
#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

/// A small copy of a scan, which FDK reconstructs quickly and often. Its volumes follow the orbit's axis and
/// do not depend on the volume that was asked for, since what lies outside that also spoils its rays.
class BinnedScan {
 public:
  /// Allocates no views yet. The arguments have to outlive it.
  BinnedScan(const ReconstructionPlan& plan, const Problem& problem);

  /// What `load`, `fill_metal` and `reconstruct` hold at most.
  std::size_t device_bytes() const;

  void load(Stream& stream);
  /// Takes the metal out of the views for good.
  void fill_metal(Stream& stream, const std::shared_ptr<const MetalModel>& metal);

  struct Settings {
    ViewCorrections corrections = {};
    Filter filter = Filter::kSheppLogan;
    double padding = Options().padding;
  };
  Volume reconstruct(Stream& stream, const VoxelGrid& grid, const Settings& settings) const;

  /// All that the rays cross. It reaches beyond the field of view if the object does.
  VoxelGrid whole_grid() const { return whole_grid(edge_integral(1) > 1); }
  /// A few slices in which FDK is nearly exact.
  VoxelGrid exact_grid() const;
  /// Returns by how many slices a ray through a slice of the whole grid may rise or fall within the field.
  int rise_of_rays(const VoxelGrid& grid, int slice) const;

  /// These return a quantile of the line integrals: of all lit pixels, and of those at the field's edge.
  float integral(double share) const;
  float edge_integral(double share) const;

  /// Returns the attenuation per mm of the material that most of the object consists of, or 0 without one.
  float body_level(const Volume& volume) const;
  /// Whether a voxel of one of the grids lies within that share of the field's radius.
  bool is_in_field(const VoxelGrid& grid, int i, int j, double share = 1) const;

  const Millimetres& centre() const { return field_.centre; }
  double voxel_mm() const { return voxel_mm_; }

 private:
  ReconstructionPlan plan_for(const VoxelGrid& grid, const Settings& settings) const;
  VoxelGrid whole_grid(bool is_wide) const;
  VoxelGrid grid_at(double height_mm, double radius_mm, int slices, double slice_mm) const;
  float quantile_of(double share, bool takes_edges) const;
  /// Passes the views of a scan through its plan's corrections, and keeps them binned.
  void take_views(Stream& stream, const ReconstructionPlan& plan, const Problem& problem,
                  const std::vector<int>& views, const Binning& binning);

  const ReconstructionPlan& whole_plan_;
  const Problem& whole_problem_;
  Orbit orbit_;
  Cylinder field_;
  double source_mm_;             ///< from the axis
  double source_height_mm_ = 0;  ///< over the field's centre
  double voxel_mm_;
  Binning binning_;
  std::vector<int> views_;  ///< of the whole scan
  Problem problem_;
  std::vector<Range> lit_;
};

}  // namespace tactus::tomo
