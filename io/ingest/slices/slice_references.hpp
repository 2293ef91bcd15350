// The reference scans of simultaneous slices.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "io/ingest/cartesian/reference_scans.hpp"
#include "io/ingest/slices/simultaneous_slices.hpp"

namespace tactus::io {

/// Turns the references of a frame's partitions into those of its slices. Only what all partitions have is
/// kept, and if that is nothing, no slice has a reference.
void separate_references(KspaceFrame& frame);

/// Tells which reference scan is of which slice: by its position, its partition or its slice counter.
class SliceReferences {
 public:
  /// A separable reference has one slice at a time, even if it counts the slices as partitions.
  SliceReferences(ReferenceScans& scans, bool is_separable) : scans_(scans), is_separable_(is_separable) {}

  bool is_separable() const { return is_separable_; }
  void add(ReferenceScans::Line line, float thickness_mm);
  /// Gives each slice of a frame that has been split its reference, if all have one.
  void attach(KspaceFrame& frame, const SimultaneousSlices& slices, const FrameHistory& history,
              const LineGrid& grid, const std::vector<int>& silenced_coils);

 private:
  using References = std::vector<std::shared_ptr<const Kspace>>;
  struct Source {
    int slice;
    int partition;
    SliceGeometry place;
  };
  struct Separated {
    References partitions;
    References slices;
  };

  /// Returns the latest source that fits each slice, or nothing unless each has one of its own.
  template <class Fits>
  std::vector<int> sources_of(int slices, Fits fits) const;

  ReferenceScans& scans_;  // Its slice counters are the indices of `sources_`.
  bool is_separable_;
  float thickness_mm_ = 0;
  std::vector<Source> sources_;
  std::map<int, Separated> separated_;  // by the group's first slice
};

}  // namespace tactus::io
