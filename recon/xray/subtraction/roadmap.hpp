#pragma once

#include "recon/xray/subtraction/mask_subtraction.hpp"

namespace tactus::xray {

struct RoadmapOptions {
  int fill_frames = 0;  ///< 0 goes by the washout
  float faintest_vessel = 0.06F;
};

/// Maps the vessels that an injection fills, and draws them where the anatomy is now.
class Roadmap {
 public:
  /// The subtraction has to outlive this.
  Roadmap(const MaskSubtraction& subtraction, const RoadmapOptions& options);

  /// Follows the subtraction's `match_mask`, and reads the whole image.
  void update() const;
  void draw(Range rows, float brightness, StorePixel image) const;

  const RoadmapState* state() const { return state_.data(); }

 private:
  void take_frame() const;

  const MaskSubtraction& subtraction_;
  Stream& stream_;
  Extent matrix_;
  RoadmapOptions options_;
  SampleGrid grid_;
  Buffer<RoadmapState> state_;
  Buffer<OpacitySample> samples_;
  Buffer<float> opacity_;
  Buffer<float> peaks_;
  Buffer<float> fullest_;
  Buffer<float> map_;
};

}  // namespace tactus::xray
