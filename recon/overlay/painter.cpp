#include "recon/overlay/painter.hpp"

#include <algorithm>

#include "kernels/map.hpp"
#include "kernels/set_value.hpp"
#include "kernels/xray/rays.hpp"

namespace tactus::overlay {
namespace {

PixelProjection projection_of(const ViewGeometry& view, Extent matrix, const Transform& pose) {
  const Transform rays =
      from_columns(view.u, view.v, pixel_position(view, matrix, 0, 0) - view.source, view.source);
  const Transform whole = compose(inverse(rays), pose);
  const auto row = [&](int index) {
    return to_floats(Millimetres{whole[index][0], whole[index][1], whole[index][2]});
  };
  return {{row(0), row(1), row(2)}, to_floats(column(whole, 3))};
}

}  // namespace

Painter::Painter(Stream& stream, ArrayView<const std::uint16_t> greys, std::span<const Layer> layers,
                 const int* is_held)
    : stream_(stream),
      state_(stream, 1),
      coverage_(stream, greys.size()),
      result_(stream, greys.size()),
      blend_{.greys = greys.data,
             .coverage = coverage_.data(),
             .state = state_.data(),
             .is_held = is_held,
             .matrix = greys.matrix,
             .line_px = divide_up(std::max(greys.matrix.width, greys.matrix.height), 640),
             .dot_px = std::max(greys.matrix.width / 240, 1),
             .outline_opacity = 1,
             .fill_opacity = 0,
             .unfilled_bits = kRingBit,
             .result = result_.data()} {
  // A smaller splat could fall between the pixels' centres.
  constexpr float kLeastRadiusPx = 0.71F;
  for (const auto& [splats, half_axes, least_radius_lines] : layers) {
    if (splats.empty()) continue;
    Buffer<Splat> on_device(stream, splats.size());
    stream.copy(on_device.data(), splats.data(), on_device.bytes());
    const CoverPixels cover{on_device.data(),
                            {to_floats(half_axes[0]), to_floats(half_axes[1]), to_floats(half_axes[2])},
                            std::max(least_radius_lines * blend_.line_px, kLeastRadiusPx),
                            state_.data(),
                            greys.matrix,
                            coverage_.data()};
    layers_.push_back({std::move(on_device), cover});
  }
  stream.synchronize();
}

void Painter::aim(const ViewGeometry& view, const Transform& pose, Look look) {
  OverlayState state{projection_of(view, blend_.matrix, pose),
                     look != Look::kHidden ? 1 : 0,
                     look == Look::kDashed ? 1 : 0,
                     {}};
  if (look != Look::kPlain)
    state.caption = look == Look::kDashed ? Caption::of("OLD OVERLAY") : Caption::of("NO OVERLAY");
  map(stream_, 1, SetValue<OverlayState>{state, state_.data()});
}

void Painter::run() {
  stream_.fill(coverage_.data(), 0, coverage_.bytes());
  for (const DeviceLayer& layer : layers_) map(stream_, static_cast<int>(layer.splats.size()), layer.cover);
  map(stream_, blend_.matrix, blend_);
}

}  // namespace tactus::overlay
