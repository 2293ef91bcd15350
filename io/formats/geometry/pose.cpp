#include <cmath>

#include "io/formats/geometry/geometry_file.hpp"
#include "io/formats/geometry/json.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

Transform rigid_transform(const std::array<geometry::AffineRow, 4>& rows) {
  constexpr double kRounding = 2e-3;  // This allows for numbers with three decimals.
  if (length(rows[3].linear) > kRounding || std::abs(rows[3].offset - 1) > kRounding) {
    fail("the last row of \"matrix\" has to be 0, 0, 0, 1; the translation is the last column");
  }
  for (int i = 0; i < 3; ++i) {
    const Millimetres& row = rows[i].linear;
    if (!(std::abs(dot(row, row) - 1) <= kRounding &&
          std::abs(dot(row, rows[(i + 1) % 3].linear)) <= kRounding)) {
      fail("\"matrix\" scales or shears; it has to be rigid, to three decimals or more");
    }
    if (std::abs(rows[i].offset) > kMaxDistanceMm)
      fail("\"matrix\" moves by more than {:g} mm", kMaxDistanceMm);
  }
  const auto unit = [](const Millimetres& vector) { return vector * (1 / length(vector)); };
  const Millimetres x = unit(rows[0].linear);
  const Millimetres z = unit(cross(x, rows[1].linear));
  const Millimetres y = cross(z, x);
  if (dot(z, rows[2].linear) < 0) fail("\"matrix\" mirrors; it has to be rigid");
  return {
      {{x.x, x.y, x.z, rows[0].offset}, {y.x, y.y, y.z, rows[1].offset}, {z.x, z.y, z.z, rows[2].offset}}};
}

}  // namespace

Transform read_pose(const std::filesystem::path& json) { return parse_pose(json, geometry::read_text(json)); }

Transform parse_pose(const std::filesystem::path& name, std::string json) {
  const geometry::Json document = geometry::parse_document(name, std::move(json));
  return on_behalf_of(name, [&] { return rigid_transform(geometry::read_matrix<4>(document)); });
}

}  // namespace tactus::io
