// Draws structures over an image of greys.
#pragma once

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "recon/overlay/structures.hpp"

namespace tactus::overlay {

/// The two that are not plain have a caption in the image's corner.
enum class Look { kPlain, kDashed, kHidden };

class Painter {
 public:
  /// While `*is_held` is not 0, the result stays as it is.
  Painter(Stream& stream, ArrayView<const std::uint16_t> greys, std::span<const Layer> layers,
          const int* is_held);

  void set_opacities(float of_outline, float of_fill) {
    blend_.outline_opacity = of_outline;
    blend_.fill_opacity = of_fill;
  }
  /// Holds for the work that follows on the stream. It is not to be recorded.
  void aim(const ViewGeometry& view, const Transform& pose, Look look);
  /// It does the same work for each look, so a rehearsal tells its cost.
  void run();

  const std::uint16_t* result() const { return result_.data(); }

 private:
  struct DeviceLayer {
    Buffer<Splat> splats;
    CoverPixels cover;
  };

  Stream& stream_;
  Buffer<OverlayState> state_;
  Buffer<std::uint32_t> coverage_;
  Buffer<std::uint16_t> result_;
  BlendOverlay blend_;
  std::vector<DeviceLayer> layers_;
};

}  // namespace tactus::overlay
