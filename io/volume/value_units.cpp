#include "io/volume/value_units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

constexpr double kWaterPerMm = 0.02;

std::optional<Rescale> find_rescale(std::string_view units) {
  constexpr double kHuMm = -kAirHu / kWaterPerMm;
  constexpr auto kRescales = std::to_array<std::pair<std::string_view, Rescale>>(
      {{"hu hounsfield hounsfieldunit hounsfieldunits", {}},
       {"hu+1000", {1, -1000}},
       {"hu+1024", {1, -1024}},
       {"1/mm /mm mm-1 mm^-1", {kHuMm, kAirHu}},
       {"1/cm /cm cm-1 cm^-1", {kHuMm / 10, kAirHu}}});
  std::string word = lower_case(units);
  std::erase(word, ' ');
  for (const auto& [spellings, rescale] : kRescales) {
    if (is_among(word, spellings)) return rescale;
  }
  return std::nullopt;
}

/// Only HU have air near -1000. A crop from within a body has fat instead, and little where water with an
/// offset or a scale would lie. Padding, and noise about an air of 0, prove nothing.
bool look_like_hounsfield(const std::vector<float>& values) {
  const auto within = [](float lowest, float highest) {
    return [=](float value) { return value >= lowest && value < highest; };
  };
  const auto count = [&](float lowest, float highest) {
    return std::ranges::count_if(values, within(lowest, highest));
  };
  const auto varies = [&](float lowest, float highest) {
    const auto first = std::ranges::find_if(values, within(lowest, highest));
    return first != values.end() && std::ranges::count(values, *first) < count(lowest, highest);
  };
  const double finite = std::ranges::count_if(values, [](float value) { return std::isfinite(value); });
  const auto between = count(-650, -200);
  const bool rises_towards_zero = count(-1100, -650) <= between && between <= count(-200, 250);
  if (!rises_towards_zero && count(-1100, -500) >= 0.01 * finite) {
    // Bone thins out towards 1000, whereas water with an offset has a peak there.
    const bool has_offset = varies(-100, 100) && varies(900, 1200) && count(900, 1200) > 2 * count(500, 800);
    return varies(-1100, -500) || !has_offset;
  }
  const auto fat = count(-250, -60);
  return fat >= 0.02 * finite && fat > 2 * count(-500, -250) && fat > count(900, INFINITY);
}

}  // namespace

bool is_known_unit(std::string_view units) { return find_rescale(units).has_value(); }

Rescale to_hounsfield(std::string_view units) { return find_rescale(units).value_or(Rescale{}); }

void convert_to_hounsfield(std::string_view units, std::vector<float>& values, Notes& notes) {
  const Rescale rescale = to_hounsfield(units);
  if (rescale.intercept == 0) return;
  if (rescale.slope != 1)
    notes.say(
        fmt::format("the volume is in {}; it is converted to HU with water at {}/mm", units, kWaterPerMm));
  for (float& value : values) {
    if (value != kAirHu) value = rescale.slope * value + rescale.intercept;
  }
}

void require_known_unit(const std::filesystem::path& path, std::string_view units,
                        const std::vector<float>& values) {
  if (units.empty() ? look_like_hounsfield(values) : is_known_unit(units)) return;
  fail_in(path, "{}; give --volume-units as hu, hu+1000, hu+1024, 1/mm or 1/cm",
          units.empty() ? "states no unit, and has no air or fat where Hounsfield units have them, so its "
                          "values may have an offset or be attenuation"
                        : fmt::format("has values in the unknown unit {:?}", units.substr(0, 32)));
}

}  // namespace tactus::io
