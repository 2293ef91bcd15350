#include "protocols/stages/xray/calibration_source.hpp"

#include "io/detector/calibration_file.hpp"
#include "io/fail.hpp"

namespace tactus::protocols {
namespace {

void check_size(const std::filesystem::path& file, const char* what, Extent size, Extent frames) {
  if (size == frames) return;
  io::fail(
      "{}: this {} is for {} x {} pixels, but the frames have {} x {}; use one of the same "
      "detector and binning",
      file.string(), what, size.width, size.height, frames.width, frames.height);
}

}  // namespace

Calibration starting_calibration(const io::ScanDescription& scan,
                                 const std::optional<std::filesystem::path>& calibration_file,
                                 const std::optional<std::filesystem::path>& defect_map_file) {
  const Extent matrix{scan.matrix_x, scan.matrix_y};
  const float full_scale = scan.detector->full_scale > 0 ? scan.detector->full_scale : 1;
  Calibration calibration =
      calibration_file ? io::read_calibration(*calibration_file) : xray::uncalibrated(matrix, full_scale);
  if (calibration_file) check_size(*calibration_file, "calibration", calibration.matrix, matrix);
  if (defect_map_file) {
    const io::DefectMap map = io::read_defect_map(*defect_map_file, matrix);
    check_size(*defect_map_file, "defect map", map.matrix, matrix);
    for (int pixel = 0; pixel < matrix.area(); ++pixel) calibration.defects[pixel] |= map.defects[pixel];
  }
  return calibration;
}

bool add_to_calibration(const io::DetectorFrame& frame, xray::Calibrator& calibrator) {
  if (frame.exposure == io::Exposure::kImage) return false;
  if (frame.exposure == io::Exposure::kMask) return true;
  const auto counts = std::visit(
      [](const auto& values) { return std::vector<float>(values.begin(), values.end()); }, frame.counts);
  if (frame.exposure == io::Exposure::kDark) {
    calibrator.add_dark(counts, frame.temperature_c);
  } else {
    calibrator.add_flat(counts, frame.temperature_c);
  }
  return true;
}

}  // namespace tactus::protocols
