#include "protocols/stages/xray/xray_stage.hpp"

namespace tactus::protocols {

Plane XrayStage::stored() {
  std::visit(
      [this]<class Pixels>(Pixels pixels) {
        if constexpr (!std::is_same_v<Pixels, Plane>) add_pass({}, pixels, replace_plane());
        if constexpr (std::is_same_v<Pixels, Filtered<Plane, Sharpen>>)
          image_.enhancement.output = std::get<Plane>(image_.pixels).pixels;
      },
      image_.pixels);
  return std::get<Plane>(image_.pixels);
}

void XrayStage::defer(const std::string& name, const LazyImage& pixels) {
  image_.pending_steps = take_pending_steps(name);
  image_.pixels = pixels;
  if (!image_.fuses) stored();
}

std::string XrayStage::take_pending_steps(const std::string& name) {
  const std::string pending = std::exchange(image_.pending_steps, {});
  return pending.empty() || name.empty() ? pending + name : pending + " + " + name;
}

}  // namespace tactus::protocols
