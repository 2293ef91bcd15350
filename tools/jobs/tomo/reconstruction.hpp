// Tomographic reconstructions as background work, which live frames preempt.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>

#include "recon/tomo/problem.hpp"
#include "tools/jobs/job_watch.hpp"

namespace tactus::tools {

/// Spreads slabs over the scheduler's devices, in turns if they do not fit, and waits for them.
tomo::Result reconstruct_volume(sched::Scheduler& scheduler, const tomo::Problem& problem,
                                const tomo::Options& options, const JobWatch& watch = {});

struct ViewSupply {
  bool has_flats = true;
  float full_scale = 1;  ///< without flats, the count that a transmission of 1 stands for
  std::size_t most_kept_bytes = SIZE_MAX;
};

/// A reconstruction that takes its views as they come. It keeps them if they fit, and starts again at the end
/// if the whole scan tells otherwise than each view did. Use it from one thread at a time.
class GrowingVolume {
 public:
  /// Reserves the volume's memory on the devices, or throws sched::Refusal. Throws UsageError for options
  /// that need all views at once.
  GrowingVolume(sched::Scheduler& scheduler, const ScanGeometry& geometry, Extent matrix,
                const tomo::Options& options, const ViewSupply& supply = {}, std::stop_token stop = {});
  ~GrowingVolume();

  /// Backprojects the next views, each of corrected transmission or null if void, and waits for that. Several
  /// at once cost far less than one by one. Throws Error, with both numbers, for more than the geometry has.
  void add(std::span<const float* const> views);
  /// Shows the views so far.
  tomo::MiddleSlices middle_slices();
  /// Call it once. Throws Error, with both numbers, if views are missing.
  tomo::Result finish();
  /// Call this instead if views are lost or out of order: `places` has their numbers in the geometry.
  tomo::Result finish(std::span<const int> places);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace tactus::tools
