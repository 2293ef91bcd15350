// Views one by one, as vectors or as projection matrices.
#include <cmath>

#include "io/formats/geometry/views.hpp"
#include "io/limits.hpp"

namespace tactus::io::geometry {
namespace {

/// The sine of an angle that counts as none.
constexpr double kNoAngle = 1e-6;

Millimetres read_vector(const Json& object, const char* key) {
  const auto numbers = numbers_in<3>(member(object, key));
  if (!numbers) fail("\"{}\" has to be 3 finite numbers", key);
  return {(*numbers)[0], (*numbers)[1], (*numbers)[2]};
}

/// A projection fixes the rays, but neither their sense nor where along them the detector stands.
ViewGeometry view_from_projection(const Json& view, Extent matrix) {
  std::array<AffineRow, 3> rows = read_matrix<3>(view);
  const double scale = std::hypot(rows[2].linear.x, rows[2].linear.y, rows[2].linear.z);
  for (AffineRow& row : rows) row = {row.linear * (1 / scale), row.offset / scale};
  const auto& [across, down, depth] = rows;  // The last row now gives millimetres, of either sign.

  const double determinant = dot(cross(across.linear, down.linear), depth.linear);
  if (!(std::abs(determinant) > kNoAngle * length(across.linear) * length(down.linear))) {
    fail("\"matrix\" is singular, so it has no source; give parallel beams as vectors, for tomography only");
  }
  // These are the columns of the inverse.
  const Millimetres per_column = cross(down.linear, depth.linear) * (1 / determinant);
  const Millimetres per_row = cross(depth.linear, across.linear) * (1 / determinant);
  const Millimetres to_first_pixel = cross(across.linear, down.linear) * (1 / determinant);
  const Millimetres source =
      (per_column * across.offset + per_row * down.offset + to_first_pixel * depth.offset) * -1;

  const Millimetres in_front = view.contains("in_front") ? read_vector(view, "in_front") : Millimetres{};
  const double front_mm = dot(depth.linear, in_front) + depth.offset;
  if (std::abs(front_mm) < 1) {
    fail(R"("matrix" does not tell which way the source looks; give a point in the beam as "in_front")");
  }
  double detector_mm = 2 * front_mm;
  if (view.contains("pixel_mm")) {
    const Json& pixel_mm = view["pixel_mm"];
    if (!pixel_mm.is_number() || pixel_mm.get<double>() <= 0)
      fail("\"pixel_mm\" has to be a positive number");
    detector_mm = std::copysign(pixel_mm.get<double>() / length(per_column), front_mm);
  }
  const Millimetres to_centre =
      to_first_pixel + per_column * (0.5 * (matrix.width - 1)) + per_row * (0.5 * (matrix.height - 1));
  return {source, source + to_centre * detector_mm, per_column * detector_mm, per_row * detector_mm};
}

void check_view(const ViewGeometry& view) {
  for (const auto& [key, vector] :
       {std::pair("source", view.source), {"detector", view.detector}, {"u", view.u}, {"v", view.v}}) {
    if (!(length(vector) <= kMaxDistanceMm)) fail("\"{}\" is beyond {:g} mm", key, kMaxDistanceMm);
  }
  const Millimetres normal = cross(view.u, view.v);
  if (length(normal) <= kNoAngle * length(view.u) * length(view.v))
    fail(R"("u" and "v" are parallel, or one of them is zero)");
  const Millimetres beam = view.detector - view.source;
  if (std::abs(dot(normal, beam)) <= kNoAngle * length(normal) * length(beam))
    fail("\"source\" lies in the plane of the detector");
}

ViewGeometry read_view(const Json& view, Extent matrix, bool is_parallel) {
  // Vectors say more than a matrix beside them.
  const bool is_projection = view.contains("matrix") && !view.contains("source");
  if (is_projection && is_parallel)
    fail(R"(a "matrix" gives no parallel beams; give "source", "detector", "u" and "v")");
  const ViewGeometry geometry = is_projection
                                    ? view_from_projection(view, matrix)
                                    : ViewGeometry{read_vector(view, "source"), read_vector(view, "detector"),
                                                   read_vector(view, "u"), read_vector(view, "v")};
  check_view(geometry);
  return geometry;
}

}  // namespace

std::vector<ViewGeometry> read_view_list(const Json& list, Extent matrix, bool is_parallel) {
  std::vector<ViewGeometry> views;
  for (const Json& view : list) {
    try {
      views.push_back(read_view(view, matrix, is_parallel));
    } catch (const Error& error) {
      fail("view {}: {}", views.size(), error.what());
    }
  }
  return views;
}

}  // namespace tactus::io::geometry
