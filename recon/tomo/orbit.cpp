#include "recon/tomo/orbit.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <utility>

namespace tactus::tomo {
namespace {

constexpr double kTurnRad = 2 * std::numbers::pi;

/// Returns twice the sine of the detector's turn between two views, along its axis.
Vec3<double> turn_between(const ViewGeometry& one, const ViewGeometry& other) {
  const auto turn = [](const Millimetres& from, const Millimetres& to) {
    return cross(unit(from), unit(to));
  };
  return turn(one.u, other.u) + turn(one.v, other.v) + turn(cross(one.u, one.v), cross(other.u, other.v));
}

/// The detector's turns tell it even on a helix or a narrow arc, where the sources' places would not.
std::optional<Vec3<double>> fit_axis(const std::vector<ViewGeometry>& views) {
  std::vector<Vec3<double>> turns;
  for (std::size_t apart = 1; apart < views.size(); apart *= 2) {
    for (std::size_t view = apart; view < views.size(); ++view)
      turns.push_back(turn_between(views[view - apart], views[view]));
  }
  constexpr double kLeastTurn = 1e-2;
  const auto largest =
      std::ranges::max_element(turns, {}, [](const Vec3<double>& turn) { return dot(turn, turn); });
  if (turns.empty() || length(*largest) < kLeastTurn) return std::nullopt;
  Vec3<double> sum{};
  for (const Vec3<double>& turn : turns) sum = sum + turn * dot(turn, *largest);
  return unit(sum);
}

/// The plane across an axis, as complex numbers.
struct Plane {
  Plane(const Vec3<double>& axis, const Vec3<double>& other)
      : x(unit(cross(axis, other))), y(cross(axis, x)) {}

  std::complex<double> flatten(const Millimetres& vector) const { return {dot(vector, x), dot(vector, y)}; }
  Millimetres raise(const std::complex<double>& point) const { return x * point.real() + y * point.imag(); }

  Vec3<double> x;
  Vec3<double> y;
};

/// The c of least squares in: place = c + arm · heading.
std::complex<double> fit_centre(const RowViews& views, const Plane& plane) {
  std::complex<double> place;
  std::complex<double> heading;
  std::complex<double> product;
  for (const ViewGeometry& view : views.views) {
    const std::complex<double> here = plane.flatten(views.is_parallel ? view.detector : view.source);
    const std::complex<double> turned = std::polar(1.0, std::arg(plane.flatten(view.u)));
    place += here / (1.0 * views.count());
    heading += turned / (1.0 * views.count());
    product += here * std::conj(turned) / (1.0 * views.count());
  }
  return place - heading * (product - place * std::conj(heading)) / std::max(1 - std::norm(heading), 1e-12);
}

}  // namespace

std::optional<Orbit> Orbit::fit(const RowViews& views) {
  const std::optional<Vec3<double>> axis = fit_axis(views.views);
  if (!axis) return std::nullopt;
  const Plane plane(*axis, std::abs(axis->x) < 0.5 ? Vec3<double>{1, 0, 0} : Vec3<double>{0, 1, 0});
  Orbit orbit;
  orbit.axis = *axis;
  orbit.centre = plane.raise(fit_centre(views, plane));
  std::vector<double> angles_rad;
  for (const ViewGeometry& view : views.views) {
    const Millimetres arm = orbit.off_axis(view.source);
    if (!(length(arm) > length(view.u))) return std::nullopt;
    const double angle_rad = std::arg(plane.flatten(arm));
    angles_rad.push_back(angles_rad.empty()
                             ? angle_rad
                             : angles_rad.back() + std::remainder(angle_rad - angles_rad.back(), kTurnRad));
  }
  if (!orbit.fit_helix(views, angles_rad)) orbit.fit_circle(angles_rad);
  return orbit;
}

Transform Orbit::frame_of(const ViewGeometry& view) const {
  const Millimetres inward = unit(off_axis(view.source)) * -1;
  return inverse(from_columns(cross(axis, inward), inward, axis, {}));
}

Millimetres Orbit::nearest_on_ray(const ViewGeometry& view, const Millimetres& pixel) const {
  const Vec3<double> ray = unit(pixel - view.source);
  const Vec3<double> level = ray - axis * dot(ray, axis);
  return pixel - ray * (dot(off_axis(pixel), level) / dot(level, level));
}

double Orbit::fan_rad(const ViewGeometry& view, const Millimetres& pixel) const {
  const Millimetres ray = move_direction(frame_of(view), pixel - view.source);
  return std::atan2(ray.x, ray.y);
}

double Orbit::column_of_axis(const RowViews& views) const {
  const ViewGeometry& view = views.views.front();
  const Millimetres level = nearest_on_ray(view, view.detector);
  const Millimetres on_axis = move_point(views.to_pixels(0), level - off_axis(level));
  return on_axis.x / on_axis.z;
}

void Orbit::close() {
  is_closed = true;
  share_out_arc();
}

void Orbit::extend_to(double longer_rad) {
  const double added_rad = (longer_rad - std::exchange(arc_rad, longer_rad)) / 2;
  for (Stop& stop : stops) stop.angle_rad += added_rad;
  stops.front().share_rad += added_rad;
  stops.back().share_rad += added_rad;
}

double Orbit::height_mm(const Stop& stop) const {
  return first_height_mm + pitch_mm * stop.angle_rad / kTurnRad;
}

std::optional<double> Orbit::hole_rad() const {
  constexpr double kHarmlessRad = kTurnRad / 36;
  std::vector<double> gaps_rad{2 * stops.front().angle_rad};
  for (std::size_t index = 1; index < stops.size(); ++index)
    gaps_rad.push_back(stops[index].angle_rad - stops[index - 1].angle_rad);
  // Not the median, since views that go round twice leave half of the gaps empty.
  std::ranges::sort(gaps_rad);
  const double usual_rad = gaps_rad[gaps_rad.size() * 9 / 10];
  if (gaps_rad.back() <= std::max(4 * usual_rad, kHarmlessRad)) return std::nullopt;
  return gaps_rad.back();
}

bool Orbit::fit_helix(const RowViews& views, const std::vector<double>& angles_rad) {
  std::vector<double> heights_mm;
  for (int view = 0; view < views.count(); ++view) {
    stops.push_back({view, angles_rad[view], 0});
    heights_mm.push_back(height_mm(nearest_on_ray(views.views[view], views.views[view].detector)));
  }
  std::ranges::stable_sort(stops, {}, &Stop::angle_rad);
  share_out_arc();
  double mean_mm = 0;
  double mean_rad = 0;
  for (const Stop& stop : stops) {
    mean_mm += heights_mm[stop.view] / views.count();
    mean_rad += stop.angle_rad / views.count();
  }
  double product = 0;
  double squares = 0;
  for (const Stop& stop : stops) {
    product += (stop.angle_rad - mean_rad) * (heights_mm[stop.view] - mean_mm);
    squares += (stop.angle_rad - mean_rad) * (stop.angle_rad - mean_rad);
  }
  // A climb of a tenth of the detector is a circle that wobbles.
  const double detector_mm = views.layout.size.height * views.pixel_mm_at(0, centre)[1];
  const double climb_mm = std::abs(product / squares) * arc_rad;
  if (!(climb_mm >= 0.1 * detector_mm)) return false;
  if (arc_rad < 1.05 * kTurnRad) {
    ignored_climb_mm = climb_mm;
    return false;
  }
  pitch_mm = kTurnRad * product / squares;
  first_height_mm = mean_mm - mean_rad * product / squares;
  for (const Stop& stop : stops)
    unevenness_mm = std::max(unevenness_mm, std::abs(heights_mm[stop.view] - height_mm(stop)));
  return true;
}

/// The views may come in any order, and go round more than once.
void Orbit::fit_circle(const std::vector<double>& angles_rad) {
  for (Stop& stop : stops) stop.angle_rad = std::remainder(angles_rad[stop.view], kTurnRad);
  std::ranges::stable_sort(stops, {}, &Stop::angle_rad);
  std::vector<double> gaps_rad{stops.front().angle_rad + kTurnRad - stops.back().angle_rad};
  for (std::size_t index = 1; index < stops.size(); ++index)
    gaps_rad.push_back(stops[index].angle_rad - stops[index - 1].angle_rad);

  const auto widest = std::ranges::max_element(gaps_rad);
  const auto first = stops.begin() + (widest - gaps_rad.begin());
  std::for_each(stops.begin(), first, [](Stop& stop) { stop.angle_rad += kTurnRad; });
  std::rotate(stops.begin(), first, stops.end());
  const double widest_rad = std::exchange(*widest, 0);
  constexpr double kDroppedViewsRad = kTurnRad / 72;
  is_closed =
      widest_rad < std::max(2.5 * std::ranges::max(gaps_rad), kDroppedViewsRad) && widest_rad < kTurnRad / 2;
  share_out_arc();
}

void Orbit::share_out_arc() {
  const std::size_t last = stops.size() - 1;
  const auto gap_before = [&](std::size_t index) {
    return stops[index].angle_rad - stops[index - 1].angle_rad;
  };
  const double span_rad = stops[last].angle_rad - stops[0].angle_rad;
  const double lead_rad = is_closed ? kTurnRad - span_rad : gap_before(1);
  const double tail_rad = is_closed ? lead_rad : gap_before(last);
  for (std::size_t index = 0; index <= last; ++index)
    stops[index].share_rad =
        ((index == 0 ? lead_rad : gap_before(index)) + (index == last ? tail_rad : gap_before(index + 1))) /
        2;
  const double begin_rad = stops[0].angle_rad - lead_rad / 2;
  for (Stop& stop : stops) stop.angle_rad -= begin_rad;
  arc_rad = span_rad + (lead_rad + tail_rad) / 2;
}

}  // namespace tactus::tomo
