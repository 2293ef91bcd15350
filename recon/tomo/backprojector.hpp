#pragma once

#include <span>

#include "recon/tomo/plan.hpp"

namespace tactus::tomo {

/// Weights, filters and backprojects a plan's views on a device, at most ReconstructionPlan::batch_views() at
/// a time.
class Backprojector {
 public:
  /// `plan` has to outlive it.
  Backprojector(Stream& stream, const ReconstructionPlan& plan);

  static std::size_t device_bytes(const ReconstructionPlan& plan);

  /// `integrals` is in device memory, with a layer for each of the views.
  void filter(std::span<const int> views, ArrayView<const float> integrals);
  /// The views that were filtered last.
  void add(std::span<const int> views, const Slab& slab);
  /// What `add` would give for views of ones. Not for FDK.
  void add_coverage(std::span<const int> views, const Slab& slab);
  /// Call this last. It frees the texture when no frame is due, which a destructor cannot wait for.
  void release();

 private:
  void backproject(std::span<const int> views, const Slab& slab, int first_layer, int layer_step);
  void fill(const ViewRows& rows, const std::vector<ViewFan>& fans, int first_layer);
  void choose_filter(Filter filter);

  Stream& stream_;
  const ReconstructionPlan& plan_;
  LineFilter line_;
  JobBuffer<Complex> roots_;
  JobBuffer<float> response_;
  JobBuffer<Range> lit_;
  JobBuffer<ViewFan> fans_;
  JobBuffer<float> weights_;
  std::unique_ptr<ViewStack> stack_;
};

}  // namespace tactus::tomo
