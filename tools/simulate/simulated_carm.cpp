#include "tools/simulate/simulated_carm.hpp"

namespace tactus::tools {

using xray::CarmPhantom;

SimulatedCarm::SimulatedCarm(const xray::CarmOptions& options, int darks_and_flats)
    : options_(options), phantom_(options), darks_and_flats_(darks_and_flats) {}

io::ScanDescription SimulatedCarm::description() const {
  constexpr float kPanelWidthMm = 200;
  const float spacing_mm = kPanelWidthMm / options_.matrix.width;
  io::ScanDescription scan;
  scan.matrix_x = options_.matrix.width;
  scan.matrix_y = options_.matrix.height;
  scan.detector = {.full_scale = CarmPhantom::kFullScale,
                   .pixel_spacing_mm = {spacing_mm, spacing_mm},
                   .frame_time_ms = 1000.0 / 15};
  return scan;
}

io::DetectorFrame SimulatedCarm::next() {
  const int index = frames_++;
  if (index < darks_and_flats_) {
    const float span_k = options_.warming_k != 0 ? 8 : 0;
    const float temperature_c = CarmPhantom::kStartTemperatureC + span_k * index / darks_and_flats_;
    return {{}, io::Exposure::kDark, temperature_c, phantom_.dark(temperature_c)};
  }
  if (index < calibration_frames())
    return {{}, io::Exposure::kFlat, CarmPhantom::kStartTemperatureC, phantom_.flat()};
  const int image = index - calibration_frames();
  io::FrameLabel label;
  label.repetition = static_cast<std::uint16_t>(image);
  return {label, io::Exposure::kImage, phantom_.temperature_c(image), phantom_.image(image)};
}

}  // namespace tactus::tools
