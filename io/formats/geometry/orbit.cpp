// Views on a circle or a helix about the z axis.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/formats/geometry/geometry_file.hpp"
#include "io/formats/geometry/max_views.hpp"
#include "io/formats/geometry/views.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace geometry {
namespace {

constexpr auto kKeys = std::to_array<std::string_view>(
    {"source_mm", "detector_mm", "pixel_mm", "views", "step_degrees", "first_degrees", "angles_degrees",
     "pitch_mm", "first_height_mm", "offset_pixels", "parallel"});
constexpr double kTurnDegrees = 360;

struct Orbit {
  std::vector<double> angles_degrees;
  std::array<double, 2> pixel_mm;
  bool is_parallel;
  double source_mm = 0;
  double detector_mm = 0;
  std::array<double, 2> offset_pixels = {};
  double pitch_mm = 0;
  std::optional<double> first_height_mm = {};
};

std::optional<double> find_number(const Json& orbit, const char* key) {
  if (!orbit.contains(key)) return std::nullopt;
  if (!orbit[key].is_number()) fail("\"{}\" has to be a finite number", key);
  return orbit[key].get<double>();
}

double read_number(const Json& orbit, const char* key) {
  member(orbit, key);
  return *find_number(orbit, key);
}

void check_view_count(std::size_t views) {
  if (views < 1 || views > kMaxScanViews)
    fail("there are {} angles, but there have to be 1 to {}", views, kMaxScanViews);
}

std::vector<double> read_even_angles(const Json& orbit) {
  const double views = read_number(orbit, "views");
  if (views < 1 || views > kMaxScanViews || views != std::floor(views))
    fail("\"views\" has to be a whole number from 1 to {}", kMaxScanViews);
  const double step_degrees = read_number(orbit, "step_degrees");
  if (step_degrees == 0 && views > 1) fail("\"step_degrees\" is 0; give the turn from one view to the next");
  const double first_degrees = find_number(orbit, "first_degrees").value_or(0);
  std::vector<double> angles_degrees(static_cast<std::size_t>(views));
  for (std::size_t i = 0; i < angles_degrees.size(); ++i)
    angles_degrees[i] = first_degrees + i * step_degrees;
  return angles_degrees;
}

std::vector<double> read_angles(const Json& orbit, const std::vector<double>& own_angles_degrees) {
  const bool are_even =
      orbit.contains("views") || orbit.contains("step_degrees") || orbit.contains("first_degrees");
  if (orbit.contains("angles_degrees")) {
    if (are_even) fail(R"(give either "angles_degrees", or "views" with "step_degrees" and "first_degrees")");
    const Json& list = orbit["angles_degrees"];
    if (!list.is_array() ||
        !std::all_of(list.begin(), list.end(), [](const Json& one) { return one.is_number(); }))
      fail("\"angles_degrees\" has to be a list of finite numbers");
    return list.get<std::vector<double>>();
  }
  if (are_even) return read_even_angles(orbit);
  if (own_angles_degrees.empty())
    fail(R"(its angles are missing; give "views" with "step_degrees", or a list "angles_degrees")");
  return own_angles_degrees;
}

std::array<double, 2> read_pixel_mm(const Json& orbit) {
  const Json& size = member(orbit, "pixel_mm");
  if (size.is_number()) return {size.get<double>(), size.get<double>()};
  const auto sizes = numbers_in<2>(size);
  if (!sizes) fail("\"pixel_mm\" has to be a number, or two: between columns and between rows");
  return *sizes;
}

/// Returns how far the scan has turned at each view, whichever way it goes.
std::vector<double> count_turns(const std::vector<double>& angles_degrees) {
  // Encoders begin again after each turn.
  const auto [lowest, highest] = std::minmax_element(angles_degrees.begin(), angles_degrees.end());
  const bool may_wrap = *highest - *lowest <= kTurnDegrees;
  std::vector<double> turns(angles_degrees.size());
  for (std::size_t i = 1; i < turns.size(); ++i) {
    const double step = (angles_degrees[i] - angles_degrees[i - 1]) / kTurnDegrees;
    turns[i] = turns[i - 1] + (may_wrap ? std::remainder(step, 1) : step);
  }
  if (turns.back() < 0) std::transform(turns.begin(), turns.end(), turns.begin(), std::negate());
  return turns;
}

ScanGeometry views_on(const Orbit& orbit) {
  check_view_count(orbit.angles_degrees.size());
  const auto [column_mm, row_mm] = orbit.pixel_mm;
  if (!(column_mm > 0 && row_mm > 0)) fail("\"pixel_mm\" has to be positive");
  // Parallel rays begin and end beyond any field of view, but no farther: floats have to tell pixels apart.
  const double clear_mm = kMaxDetectorMatrix * column_mm;
  const double source_mm = orbit.is_parallel ? clear_mm : orbit.source_mm;
  const double detector_mm = orbit.is_parallel ? clear_mm : orbit.detector_mm;

  const std::vector<double> turns = count_turns(orbit.angles_degrees);
  const auto [fewest, most] = std::minmax_element(turns.begin(), turns.end());
  const double first_height_mm = orbit.first_height_mm.value_or(-orbit.pitch_mm * (*fewest + *most) / 2);

  ScanGeometry scan{{}, orbit.is_parallel};
  for (std::size_t i = 0; i < turns.size(); ++i) {
    const double angle = orbit.angles_degrees[i] * (std::numbers::pi / 180);
    const Millimetres outward{std::cos(angle), std::sin(angle), 0};
    const Millimetres u = Millimetres{-outward.y, outward.x, 0} * column_mm;
    const Millimetres v{0, 0, -row_mm};
    const Millimetres on_axis{0, 0, first_height_mm + orbit.pitch_mm * turns[i]};
    const Millimetres offset = u * orbit.offset_pixels[0] + v * orbit.offset_pixels[1];
    // Parallel rays run from the source to the detector's centre, so an offset moves both.
    const Millimetres source = on_axis + outward * source_mm + (orbit.is_parallel ? offset : Millimetres{});
    const Millimetres detector = on_axis - outward * detector_mm + offset;
    for (const Millimetres& vector : {source, detector, u, v}) {
      if (!(length(vector) <= kMaxDistanceMm))
        fail("view {} reaches beyond {:g} mm, or has no finite angle; check the units", i, kMaxDistanceMm);
    }
    scan.views.push_back({source, detector, u, v});
  }
  return scan;
}

}  // namespace

ScanGeometry read_orbit(const Json& orbit, const std::vector<double>& own_angles_degrees, bool is_parallel) {
  if (!orbit.is_object()) fail("it has to be an object, with keys among {}", fmt::join(kKeys, ", "));
  // A misspelt key would give a wrong volume, and nothing would say why.
  for (const auto& entry : orbit.items()) {
    if (std::find(kKeys.begin(), kKeys.end(), entry.key()) == kKeys.end())
      fail("{:?} is unknown; the keys are {}", entry.key().substr(0, 64), fmt::join(kKeys, ", "));
  }
  Orbit numbers{read_angles(orbit, own_angles_degrees), read_pixel_mm(orbit),
                read_flag(orbit, "parallel") || is_parallel};
  if (!numbers.is_parallel) {
    numbers.source_mm = read_number(orbit, "source_mm");
    numbers.detector_mm = read_number(orbit, "detector_mm");
    if (numbers.source_mm <= 0 || numbers.detector_mm < 0)
      fail(
          R"("source_mm" has to be positive, and "detector_mm" 0 or more: both are distances from the axis)");
  }
  if (orbit.contains("offset_pixels")) {
    const auto offset_pixels = numbers_in<2>(orbit["offset_pixels"]);
    if (!offset_pixels) fail("\"offset_pixels\" has to be 2 finite numbers, along u and along v");
    numbers.offset_pixels = *offset_pixels;
  }
  numbers.pitch_mm = find_number(orbit, "pitch_mm").value_or(0);
  numbers.first_height_mm = find_number(orbit, "first_height_mm");
  return views_on(numbers);
}

}  // namespace geometry

ScanGeometry parallel_geometry(const std::vector<double>& angles_degrees, std::array<double, 2> pixel_mm) {
  return geometry::views_on({.angles_degrees = angles_degrees, .pixel_mm = pixel_mm, .is_parallel = true});
}

}  // namespace tactus::io
