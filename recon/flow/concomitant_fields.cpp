#include "recon/flow/concomitant_fields.hpp"

namespace tactus::flow {
namespace {

/// The scanner's y points up, and its z out of the bore towards the table.
Vec3<double> on_scanner_axes(const Vec3<double>& patient, std::string_view position) {
  const Vec3<double> up = position.ends_with("DL")   ? Vec3<double>{-1, 0, 0}
                          : position.ends_with("DR") ? Vec3<double>{1, 0, 0}
                          : position.ends_with('P')  ? Vec3<double>{0, 1, 0}
                                                     : Vec3<double>{0, -1, 0};
  const Vec3<double> out{0, 0, position.starts_with("FF") ? 1.0 : -1.0};
  return {dot(patient, cross(up, out)), dot(patient, up), dot(patient, out)};
}

}  // namespace

Quadratic concomitant_correction(const MaxwellCoefficients& coefficients, const PixelPlaces& places,
                                 std::string_view patient_position) {
  const auto product = [&](const Vec3<double>& one, const Vec3<double>& other) {
    const Vec3<double> a = on_scanner_axes(one, patient_position);
    const Vec3<double> b = on_scanner_axes(other, patient_position);
    return static_cast<float>(coefficients[0] * a.z * b.z + coefficients[1] * (a.x * b.x + a.y * b.y) +
                              coefficients[2] * (a.x * b.z + a.z * b.x) / 2 +
                              coefficients[3] * (a.y * b.z + a.z * b.y) / 2);
  };
  const auto& [first, column, row] = places;
  return {.constant = product(first, first),
          .x = 2 * product(first, column),
          .y = 2 * product(first, row),
          .xx = product(column, column),
          .xy = 2 * product(column, row),
          .yy = product(row, row)};
}

}  // namespace tactus::flow
