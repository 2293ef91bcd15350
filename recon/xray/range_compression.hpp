#pragma once

#include <optional>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/xray/compression_kernels.hpp"

namespace tactus::xray {

/// Keeps the curves that compress an image's dynamic range within a window up to date.
class RangeCompression {
 public:
  /// The image is the one before any edge enhancement.
  RangeCompression(Stream& stream, ArrayView<const float> image, const FrameState* frame,
                   const DisplayWindow* window);

  /// Without a `gain`, the window's width decides it.
  void run(std::optional<float> gain) const;
  /// The indices of the pixels that `run` reads.
  std::vector<int> sampled_pixels() const;

  /// Returns the sink for the image after an edge enhancement of that amount.
  StoreCompressedGrey in_front_of(const StoreGrey& store, float enhancement) const;
  const DetailGain* gain() const { return gain_.data(); }

 private:
  Stream& stream_;
  Plane image_;
  const FrameState* frame_;
  const DisplayWindow* window_;
  Buffer<float> sample_places_;
  Buffer<float> curves_;
  Buffer<DetailGain> gain_;
  ToneSamples samples_;
  ToneGrid grid_;
};

}  // namespace tactus::xray
