#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/scan.hpp"
#include "io/stream/packet.hpp"

namespace tactus::io {

/// Joins the image messages of each slab and frame into one image with a depth, for a live viewer. Other
/// images pass as they are, and so do simultaneous slices that lie unevenly or leave gaps wider than
/// themselves.
class VolumeAssembler {
 public:
  using Take = std::function<void(const SharedBytes& image)>;

  /// `missing` fills the floats of a slice that has had no image in its place.
  VolumeAssembler(const ScanDescription& scan, float missing, Take take);

  /// A volume goes out when it is whole, or else when its next frame begins. A slice that was dropped keeps
  /// its last image, as the view of a single slice does.
  void push(const SharedBytes& image);
  /// Hands out the volumes that still wait for a slice.
  void flush();

 private:
  struct Slice {
    SharedBytes image;
    FrameLabel label;
    bool is_new = false;
  };
  using Slab = std::vector<Slice>;

  void hand_out(Slab& slab);
  /// Returns nothing if the slices form no volume. `newest` is one of them.
  std::optional<std::string> join(const Slab& slab, const Slice& newest) const;

  int slices_;
  bool is_3d_;
  float thickness_mm_;
  float missing_;
  Take take_;
  std::map<SeriesKey, Slab> slabs_;
};

}  // namespace tactus::io
