#include "io/dicom/frame_placement.hpp"

#include <algorithm>
#include <cmath>

#include "io/time/calendar.hpp"
#include "kernels/volume.hpp"

namespace tactus::io::dicom {
namespace {

std::array<float, 3> as_floats(const Millimetres& vector) {
  return {static_cast<float>(vector.x), static_cast<float>(vector.y), static_cast<float>(vector.z)};
}

}  // namespace

SliceGeometry read_geometry(const DataSet& attributes, int frame, const DetectorHeader& header) {
  constexpr double kFurthestMm = 1e7;
  const auto numbers = [&](Tag tag) { return holder_of(attributes, tag, frame).numbers(tag); };
  Millimetres along_row{1, 0, 0};
  Millimetres along_column{0, 1, 0};
  if (const std::vector<double> cosines = numbers(kImageOrientation); cosines.size() == 6) {
    const Millimetres row{cosines[0], cosines[1], cosines[2]};
    const Millimetres column{cosines[3], cosines[4], cosines[5]};
    const auto is_unit = [](const Millimetres& vector) { return std::abs(length(vector) - 1) < 0.1; };
    if (is_unit(row) && is_unit(column) && is_unit(cross(row, column))) {
      along_row = row;
      along_column = column;
    }
  }
  SliceGeometry geometry{.read_direction = as_floats(along_row),
                         .phase_direction = as_floats(along_column),
                         .slice_direction = as_floats(cross(along_row, along_column))};
  const std::vector<double> corner_mm = numbers(kImagePosition);
  if (corner_mm.size() != 3) return geometry;

  // DICOM places the first pixel; our position is that of pixel N/2, rounded down.
  const auto [x_mm, y_mm] = header.detector.pixel_spacing_mm;
  const int centre_x = header.first.matrix.width / 2;
  const int centre_y = header.first.matrix.height / 2;
  const Millimetres centre = Millimetres{corner_mm[0], corner_mm[1], corner_mm[2]} +
                             along_row * (centre_x * (x_mm > 0 ? x_mm : 1.0)) +
                             along_column * (centre_y * (y_mm > 0 ? y_mm : 1.0));
  if (length(centre) < kFurthestMm) geometry.position_mm = as_floats(centre);
  return geometry;
}

std::optional<double> read_acquisition_time_ms(const DataSet& attributes, int frame) {
  constexpr std::size_t kDateDigits = 8;
  for (const Tag tag :
       {kFrameAcquisitionDateTime, kFrameReferenceDateTime, kAcquisitionDateTime, kAcquisitionTime}) {
    std::string_view text = holder_of(attributes, tag, frame).text(tag);
    if (tag.vr == "DT") text.remove_prefix(std::min(text.size(), kDateDigits));
    if (const std::optional<double> ms = parse_time_of_day_ms(text)) return ms;
  }
  return std::nullopt;
}

std::optional<double> read_trigger_ms(const DataSet& attributes, int frame) {
  for (const Tag tag : {kNominalTriggerDelay, kActualTriggerDelay, kTriggerTime}) {
    const std::optional<double> ms = holder_of(attributes, tag, frame).number(tag);
    if (ms && std::abs(*ms) < kDayMs) return ms;
  }
  return std::nullopt;
}

}  // namespace tactus::io::dicom
