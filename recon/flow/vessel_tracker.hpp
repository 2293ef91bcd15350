// Follows the vessel at a marked point, and measures its flow. See docs/methods/flow.md.
#pragma once

#include <optional>

#include "kernels/buffer.hpp"
#include "kernels/flow/vessel_kernels.hpp"

namespace tactus::flow {

struct VesselOptions {
  int directions = 1;
  std::optional<int> through_plane = {};  ///< if it is unknown, the direction with the most flow is taken
  float pixel_area_mm2 = NAN;
};

class VesselTracker {
 public:
  VesselTracker(Stream& stream, const VesselImage& image, const VesselOptions& options);

  /// They hold for the next frame that is run. Do not record this.
  void set_times(const FrameTimes& times);
  /// Another mark than the last begins a new vessel. Without one, the row is all NaN.
  void run(std::optional<Pixel> mark);

  const VesselRow* row() const { return row_.data(); }

  // These wait for the device.

  VesselState state() const { return download(stream_, state_).front(); }
  void restore(const VesselState& state);

 private:
  Stream& stream_;
  Buffer<VesselState> state_;
  Buffer<ScoredOutline> circles_;
  Buffer<FrameTimes> times_;
  Buffer<VesselRow> row_;
  Buffer<float> earlier_velocity_;
  Buffer<float> unseen_path_;
  VesselScene scene_;
  float pixel_area_mm2_;
};

}  // namespace tactus::flow
