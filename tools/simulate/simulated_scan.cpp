#include "tools/simulate/simulated_scan.hpp"

#include <cmath>

namespace tactus::tools {

io::ScanDescription describe_phantom(const mri::PhantomOptions& options) {
  io::ScanDescription scan;
  scan.matrix_x = scan.matrix_y = options.matrix;
  scan.field_of_view_mm = {320, 320, 8};
  scan.repetition_time_ms = 2.5;  // This is also the tick of Siemens time stamps.
  return scan;
}

io::KspaceFrame phantom_frame(const mri::HeartPhantom& phantom, int index) {
  io::KspaceFrame frame{{}, phantom.radial_frame(index)};
  frame.label.repetition = static_cast<std::uint16_t>(index);
  frame.label.acquisition_time_stamp = static_cast<std::uint32_t>(index) * frame.kspace.readouts();
  return frame;
}

void ImageError::add(std::span<const float> image, std::span<const float> truth) {
  for (std::size_t pixel = 0; pixel < truth.size(); ++pixel) {
    const double value = image[pixel];
    const double expected = truth[pixel];
    image_energy_ += value * value;
    cross_ += value * expected;
    truth_energy_ += expected * expected;
  }
}

double ImageError::error() const {
  return std::sqrt(std::abs(1 - cross_ * cross_ / (image_energy_ * truth_energy_)));
}

}  // namespace tactus::tools
