#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/time/repetitions.hpp"

namespace tactus::io::dicom {

/// Where an image belongs in an Enhanced MR file. The three indices count from 1.
struct IndexedFrame {
  std::uint32_t image;  ///< counts the images as they came, from 0
  std::uint32_t stack;
  std::uint32_t position;
  std::uint32_t time;
};

struct FrameLayout {
  std::vector<IndexedFrame> frames;            ///< in the file's order
  std::optional<float> slice_spacing_mm = {};  ///< is set if all stacks are volumes with this spacing
};

/// Sorts a movie's images into stacks, slices and times. Those of slabs are put in the order of volumes,
/// since many readers go by that alone. Others keep their order.
class FrameIndex {
 public:
  explicit FrameIndex(int slices_in_slab) : slices_in_slab_(slices_in_slab) {}

  void add(const FrameLabel& label);
  FrameLayout lay_out() const;

 private:
  struct SlicePlace {
    int slab;  ///< is the same for slices that share a stack
    std::uint32_t position;
  };
  using SlicePlaces = std::map<std::uint16_t, SlicePlace>;

  /// Makes one stack of these slices, and returns their spacing if it is even.
  std::optional<float> stack_up(const std::vector<std::uint16_t>& slices, SlicePlaces& places) const;
  std::optional<float> place_slices(SlicePlaces& places) const;

  int slices_in_slab_;
  std::vector<SeriesKey> series_;                      // of each image
  std::map<std::uint16_t, SliceGeometry> geometries_;  // of each slice's first image
  Repetitions repetitions_;
};

}  // namespace tactus::io::dicom
