// How the 2D images of a 3D scan, or of simultaneous slices, form volumes again.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "io/image_sink.hpp"

namespace tactus::io {

/// Returns how many consecutive slices are acquired together, as a 3D slab or simultaneously.
int slices_in_slab(const ScanDescription& scan);

/// Returns the key of the first slice of the slab that a series belongs to.
SeriesKey slab_of(SeriesKey series, int slices_in_slab);

/// Whether two slices of a slab may belong to the same frame.
bool are_simultaneous(const FrameLabel& one, const FrameLabel& other);

/// Returns the label that another slice of the same 3D slab has in this frame.
FrameLabel label_of_slice(FrameLabel label, int slice, float thickness_mm);

/// Slices, in the order in which they lie along the first one's read direction × phase direction.
struct SliceOrder {
  explicit SliceOrder(std::span<const SliceGeometry> slices);

  std::array<float, 3> normal;
  std::vector<int> indices;
  std::optional<float> spacing_mm;  ///< is set if they are parallel and follow each other evenly along it
};

/// Puts a blank image in the place of each slice that a frame of a 3D scan has lost, so that `sink` gets only
/// whole volumes. A frame's slices may come in any order. For other scans, it returns `sink`.
std::unique_ptr<ImageSink> with_whole_volumes(std::unique_ptr<ImageSink> sink, const ScanDescription& scan);

}  // namespace tactus::io
