// How the partitions of a 3D scan relate to its slices.
#pragma once

#include <optional>

#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"

namespace tactus::io {

inline constexpr int kMaxPartitions = 512;

/// A stored third axis that numbers the partitions, in whatever unit.
struct KzLattice {
  float first = 0;
  float step = 1;
};

struct PartitionAxis {
  int first = 0;  ///< the counter of the first partition
  int count = 0;
  double centre = 0;  ///< of k-space, counted from the first partition
  int slices = 0;
  double slices_in_encoded = 0;  ///< so many slices would fill the encoded field of view
  float thickness_mm = 0;        ///< of a slice; 0 if it is unknown
  std::optional<KzLattice> stored = {};

  /// Returns how far a slice lies from the readouts' position, in slices.
  int offset_of(int slice) const { return slice - slices / 2; }
  /// Returns a slice's noise power, in that of a readout.
  float noise_gain() const { return static_cast<float>(count / (slices_in_encoded * slices_in_encoded)); }
};

/// Returns how many partitions the header announces.
int stated_partitions(const mrd::EncodingHeader& header);

/// `slab_mm` is the recon space's thickness. Throws an Error if the scan exceeds a limit, or if the
/// partitions lie mostly on one side and may not be filled up.
PartitionAxis partition_axis(const mrd::EncodingHeader& header, float slab_mm,
                             std::optional<KzLattice> stored, bool fills_missing, Notes& notes);

}  // namespace tactus::io
