#include "io/carm/carm_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <vector>

#include "io/text/text.hpp"

namespace tactus::io {
namespace {

using Direction = Vec3<double>;
using Step = PixelMap::Vector;

constexpr std::string_view kLetters = "LPHRAF";

struct Axes {
  Direction to_detector;
  Direction right;  ///< as seen from the detector, with the head up
  Direction down;

  Direction along(Step step) const { return right * step[0] + down * step[1]; }
};

Axes axes_at(double primary_deg, double secondary_deg) {
  constexpr double kRadiansPerDegree = std::numbers::pi / 180;
  const double primary = primary_deg * kRadiansPerDegree;
  const double secondary = secondary_deg * kRadiansPerDegree;
  const Direction right{std::cos(primary), std::sin(primary), 0};
  const Direction to_detector =
      Direction{right.y, -right.x, 0} * std::cos(secondary) + Direction{0, 0, std::sin(secondary)};
  return {to_detector, right, cross(right, to_detector)};
}

/// Returns the image's axes in terms of `right` and `down`.
PixelMap mounting_of(int orientation) {
  const auto step = [](char letter) -> Step {
    return {(letter == 'L' ? 1 : 0) - (letter == 'R' ? 1 : 0),
            (letter == 'F' ? 1 : 0) - (letter == 'H' ? 1 : 0)};
  };
  const std::string_view letters = kDetectorOrientations.at(orientation);
  return {{}, step(letters.front()), step(letters.back())};
}

int orientation_of(const PixelMap& mounting) {
  const auto letter = [](Step step) {
    return step[0] > 0 ? 'L' : step[0] < 0 ? 'R' : step[1] > 0 ? 'F' : 'H';
  };
  return orientation_named(std::string{letter(mounting.column_step), ',', letter(mounting.row_step)});
}

/// Reads one value of Patient Orientation, whose later letters refine the first.
Direction direction_of(std::string_view letters) {
  std::array<double, 3> sum{};
  double weight = 1;
  for (const char letter : letters.substr(0, 3)) {
    const std::size_t index = kLetters.find(letter);
    if (index == std::string_view::npos) return {};
    sum[index % 3] += index < 3 ? weight : -weight;
    weight /= 2;
  }
  return {sum[0], sum[1], sum[2]};
}

std::string letters_of(const Direction& direction) {
  constexpr double kLeastCosine = 0.25;
  const std::array parts{direction.x, direction.y, direction.z};
  std::array axes{0, 1, 2};
  std::ranges::stable_sort(axes, {}, [&](int axis) { return -std::abs(parts[axis]); });
  std::string letters;
  for (const int axis : axes) {
    if (std::abs(parts[axis]) > kLeastCosine) letters += kLetters[parts[axis] > 0 ? axis : axis + 3];
  }
  return letters;
}

double or_zero(float mm) { return std::isfinite(mm) ? mm : 0; }

/// Leads from the frame's centre to the image's, in the frame's pixels.
std::array<double, 2> centre_px(const MappedImage& mapped) {
  const Step diagonal = mapped.map.along({mapped.image.width, mapped.image.height});
  return {mapped.map.corner[0] + (diagonal[0] - mapped.frame.width) / 2.0,
          mapped.map.corner[1] + (diagonal[1] - mapped.frame.height) / 2.0};
}

}  // namespace

int orientation_named(std::string_view letters) {
  const std::string wanted = lower_case(fmt::to_string(fmt::join(split(letters, "\\,"), ",")));
  const auto* found = std::ranges::find(kDetectorOrientations, wanted, lower_case);
  return found == kDetectorOrientations.end() ? -1 : static_cast<int>(found - kDetectorOrientations.begin());
}

int orientation_from_patient(std::string_view letters, double primary_deg, double secondary_deg) {
  constexpr double kLeastCosine = 0.3;
  const std::vector<std::string_view> values = split(letters, "\\,");
  if (values.size() != 2) return -1;
  const Axes axes = axes_at(primary_deg, secondary_deg);
  const Direction row = direction_of(values[0]);
  const Direction column = direction_of(values[1]);
  const std::array upright{dot(row, axes.right), dot(column, axes.down)};
  const std::array turned{dot(row, axes.down), dot(column, axes.right)};
  const bool is_turned = std::abs(turned[0] * turned[1]) > std::abs(upright[0] * upright[1]);
  const auto [of_row, of_column] = is_turned ? turned : upright;
  if (!(std::abs(of_row) >= kLeastCosine && std::abs(of_column) >= kLeastCosine)) return -1;
  const int row_sign = of_row > 0 ? 1 : -1;
  const int column_sign = of_column > 0 ? 1 : -1;
  return orientation_of(is_turned ? PixelMap{{}, {0, row_sign}, {column_sign, 0}}
                                  : PixelMap{{}, {row_sign, 0}, {0, column_sign}});
}

std::string patient_orientation(const CarmPosition& position) {
  const Axes axes = axes_at(position.primary_deg, position.secondary_deg);
  const PixelMap mounting = mounting_of(position.orientation);
  return letters_of(axes.along(mounting.column_step)) + '\\' + letters_of(axes.along(mounting.row_step));
}

bool is_mirrored(int orientation) {
  const auto [corner, along_row, along_column] = mounting_of(orientation);
  return along_row[0] * along_column[1] < along_row[1] * along_column[0];
}

ViewGeometry CarmGeometry::view() const {
  const Axes axes = axes_at(primary_deg, secondary_deg);
  const PixelMap mounting = mounting_of(orientation);
  return {axes.to_detector * -source_to_isocentre_mm,
          axes.to_detector * (source_to_detector_mm - source_to_isocentre_mm),
          axes.along(mounting.column_step) * spacing_mm[0], axes.along(mounting.row_step) * spacing_mm[1]};
}

std::string missing_attributes(const CarmPosition& position) {
  std::vector<std::string_view> names;
  for (const CarmNumber& number : kCarmNumbers) {
    const std::string_view name = number.name;
    const bool is_needed = name.starts_with("Positioner") || name.starts_with("Distance");
    if (is_needed && !std::isfinite(position.*number.member)) names.push_back(name);
  }
  if (position.source_to_isocentre_mm > position.source_to_detector_mm)
    names.emplace_back("a DistanceSourceToDetector beyond the isocentre");
  if (position.has_angles() &&
      !std::isfinite(position.spacing_along_row_mm + position.spacing_along_column_mm))
    names.emplace_back("a pixel spacing");
  return fmt::to_string(fmt::join(names, ", "));
}

ViewGeometry view_of(const CarmPosition& position) {
  const std::array<double, 2> spacing_mm{position.spacing_along_row_mm, position.spacing_along_column_mm};
  ViewGeometry view = CarmGeometry{position.primary_deg,
                                   position.secondary_deg,
                                   position.source_to_detector_mm,
                                   position.source_to_isocentre_mm,
                                   spacing_mm,
                                   position.orientation}
                          .view();
  view.detector = view.detector + view.u * (or_zero(position.centre_along_row_mm) / spacing_mm[0]) +
                  view.v * (or_zero(position.centre_along_column_mm) / spacing_mm[1]);
  return view;
}

CarmPosition MappedImage::position(CarmPosition of_frame) const {
  if (map == PixelMap{} && image == frame) return of_frame;
  CarmPosition of_image = of_frame;
  if (!map.is_known()) {
    // Nothing tells where its pixels lie, so it must not pass for a view.
    of_image.source_to_detector_mm = of_image.spacing_along_row_mm = of_image.spacing_along_column_mm = NAN;
    of_image.orientation = -1;
    return of_image;
  }
  if (of_frame.orientation >= 0)
    of_image.orientation =
        static_cast<std::int8_t>(orientation_of(mounting_of(of_frame.orientation).followed_by(map)));
  const std::array<double, 2> spacing_mm{of_frame.spacing_along_row_mm, of_frame.spacing_along_column_mm};
  const std::array centre_mm{or_zero(of_frame.centre_along_row_mm) + centre_px(*this)[0] * spacing_mm[0],
                             or_zero(of_frame.centre_along_column_mm) + centre_px(*this)[1] * spacing_mm[1]};
  const auto follow = [&](Step step, float& spacing, float& centre) {
    const int axis = step[0] != 0 ? 0 : 1;
    spacing = static_cast<float>(std::abs(step[axis]) * spacing_mm[axis]);
    centre =
        centre_mm[axis] == 0 ? NAN : static_cast<float>(step[axis] > 0 ? centre_mm[axis] : -centre_mm[axis]);
  };
  follow(map.column_step, of_image.spacing_along_row_mm, of_image.centre_along_row_mm);
  follow(map.row_step, of_image.spacing_along_column_mm, of_image.centre_along_column_mm);
  return of_image;
}

ViewGeometry MappedImage::view(const ViewGeometry& of_frame) const {
  const auto along = [&](const auto& step) { return of_frame.u * step[0] + of_frame.v * step[1]; };
  return {of_frame.source, of_frame.detector + along(centre_px(*this)), along(map.column_step),
          along(map.row_step)};
}

}  // namespace tactus::io
