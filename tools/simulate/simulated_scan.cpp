#include "tools/simulate/simulated_scan.hpp"

#include <fmt/core.h>

#include <cmath>

namespace tactus::tools {

io::ScanDescription describe_phantom(const mri::PhantomOptions& options) {
  io::ScanDescription scan;
  scan.matrix_x = scan.matrix_y = options.matrix;
  scan.field_of_view_mm = {kPhantomFieldOfViewMm, kPhantomFieldOfViewMm, kPhantomSliceMm};
  scan.repetition_time_ms = 2.5;  // This is also the tick of Siemens time stamps.
  return scan;
}

io::KspaceFrame phantom_frame(const mri::HeartPhantom& phantom, int index) {
  io::KspaceFrame frame{{}, phantom.radial_frame(index)};
  frame.label.repetition = static_cast<std::uint16_t>(index);
  frame.label.acquisition_time_stamp = static_cast<std::uint32_t>(index) * frame.kspace.readouts();
  return frame;
}

std::string phantom_truth_table(const mri::HeartPhantom& phantom, int matrix, int frames) {
  const int centre_px = matrix / 2;
  const auto cells = [&](std::optional<mri::SlicePoint> point) -> std::string {
    if (!point) return ",";
    return fmt::format("{:.3f},{:.3f}", centre_px + matrix * point->real(),
                       centre_px + matrix * point->imag());
  };
  std::string table =
      "frame,contraction,breath,cavity_area_px2,cavity_x_px,cavity_y_px,catheter_x_px,catheter_y_px,"
      "lesion_x_px,lesion_y_px,bolus_right,bolus_left,bolus_muscle\n";
  for (int frame = 0; frame < frames; ++frame) {
    const mri::BodyState state = phantom.true_state(frame);
    const mri::Landmarks marks = phantom.true_landmarks(frame);
    table += fmt::format("{},{:.4f},{:.4f},{:.3f},{},{},{},{:.4f},{:.4f},{:.4f}\n", frame, state.contraction,
                         state.breath, marks.cavity_area * matrix * matrix, cells(marks.left_ventricle),
                         cells(marks.catheter_tip),
                         cells(state.has_lesion ? std::optional(marks.septum) : std::nullopt),
                         state.bolus_right, state.bolus_left, state.bolus_muscle);
  }
  return table;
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
