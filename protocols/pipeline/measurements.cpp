#include "protocols/pipeline/measurements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "protocols/stages/stage_kinds.hpp"

namespace tactus::protocols {
namespace {

/// The endings of column names that stand for units. The first that fits counts.
constexpr std::pair<std::string_view, std::string_view> kUnitEndings[] = {
    {"_px", "px"},         {"_px2", "px²"},       {"_mm", "mm"},     {"_mm2", "mm²"}, {"_ml", "ml"},
    {"_cm_per_s", "cm/s"}, {"_ml_per_s", "ml/s"}, {"_per_s", "1/s"}, {"_s", "s"},     {"_ms", "ms"},
    {"_hz", "Hz"},         {"_celsius", "°C"},    {"_degrees", "°"}, {"_rad", "rad"}, {"_percent", "%"},
    {"_kelvin", "K"},      {"_minutes", "min"}};

std::pair<std::string, std::string> name_and_unit(const std::string& column) {
  for (const auto& [ending, unit] : kUnitEndings) {
    if (column.ends_with(ending)) return {column.substr(0, column.size() - ending.size()), std::string(unit)};
  }
  return {column, {}};
}

/// Counts the points of the contour `name` at the front of `columns`.
std::size_t count_points(std::span<const std::string> columns, const std::string& name) {
  std::size_t count = 0;
  while (2 * count + 1 < columns.size() && columns[2 * count] == fmt::format("{}_{}_x_px", name, count) &&
         columns[2 * count + 1] == fmt::format("{}_{}_y_px", name, count))
    ++count;
  return count;
}

}  // namespace

const Target* target_of(const std::vector<std::string>& columns) {
  for (const StageKind& kind : built_in_stage_kinds()) {
    if (kind.target && kind.target->columns == columns) return &*kind.target;
  }
  return nullptr;
}

RowLayout::RowLayout(const std::vector<std::string>& columns) : target_(target_of(columns)) {
  constexpr std::size_t kMostCurves = 32;  // A service keeps each one's history.
  const auto find = [&](const std::string& name) -> std::optional<std::size_t> {
    const auto found = std::ranges::find(columns, name);
    return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
  };
  for (std::size_t column = target_ != nullptr ? 1 : 0; column < columns.size();) {
    const std::string contour = columns[column].substr(0, columns[column].rfind("_0_x_px"));
    if (const std::size_t points = count_points(std::span(columns).subspan(column), contour); points > 0) {
      const auto quality = find(contour + "_quality");
      contours_.push_back(
          {contour, column, points, find(contour + "_open"), quality ? quality : find("quality")});
      column += 2 * points;
    } else {
      const auto [name, unit] = name_and_unit(columns[column]);
      curves_.push_back({name, unit, column++});
    }
  }
  for (const ContourColumns& contour : contours_)
    std::erase_if(curves_, [&](const CurveColumn& curve) { return curve.column == contour.open; });
  curves_.resize(std::min(curves_.size(), kMostCurves));
}

Measurements RowLayout::read(const std::string& output, std::span<const float> row) const {
  Measurements result{
      .output = output, .target = target_, .misses_target = target_ != nullptr && row[0] == 0};
  for (const auto& [name, unit, column] : curves_) result.readings.push_back({name, unit, row[column]});
  for (const auto& [name, first, count, open, quality] : contours_) {
    std::vector<std::array<float, 2>> points(count);
    for (std::size_t point = 0; point < count; ++point)
      points[point] = {row[first + 2 * point], row[first + 2 * point + 1]};
    result.contours.push_back(
        {name, !open || row[*open] == 0, quality ? row[*quality] : NAN, std::move(points)});
  }
  return result;
}

void TargetCount::add(bool is_miss) {
  ++frames;
  if (is_miss) ++misses;
}

std::string TargetCount::note() const {
  if (misses == frames) return fmt::format("no {} found in any frame; {}", target->noun, target->advice);
  return fmt::format("no {} found in {} of {} frames, which have no contours and no area", target->noun,
                     misses, frames);
}

}  // namespace tactus::protocols
