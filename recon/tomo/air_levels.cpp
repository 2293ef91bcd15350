#include "recon/tomo/air_levels.hpp"

#include <fmt/core.h>

#include <cmath>

#include "kernels/error.hpp"
#include "recon/tomo/level_statistics.hpp"
#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {
namespace {

constexpr float kMostTransmission = 1.5F;  // with noise

/// A couch or a bath can fill the margins of some views, and pass for air at a lower dose. But then the rest
/// of those views has not got darker with it.
void forget_false_air(std::vector<ViewLevels>& levels) {
  const auto surest = std::ranges::max_element(
      levels, {}, [](const ViewLevels& view) { return shows_air_and_object(view) ? *view.air : 0; });
  if (!surest->air) return;
  const auto follow = [](auto trusted, auto end) {
    for (auto view = trusted + 1; view != end; ++view) {
      if (!view->air) continue;
      const float lighter = trusted->mean_integral - view->mean_integral;
      if (lighter > 0.08F && std::abs(std::log(*trusted->air / *view->air) - lighter) < lighter * 0.7F) {
        view->air.reset();
      } else {
        trusted = view;
      }
    }
  };
  follow(surest, levels.end());
  follow(std::reverse_iterator(surest + 1), levels.rend());
}

/// Some views may seem to have a margin by chance. Margins that are darker than the flats throughout are
/// rather a part of the object, unless nearly all views have them, and something far denser between them.
bool has_found_air(Levels levels, bool has_flats) {
  const double share = share_with(levels, shows_air_and_object);
  const float brightest =
      quantile_over(levels, 0.98, [](const ViewLevels& view) { return view.air.value_or(0); });
  if (has_flats && brightest > 0.85F) return share >= 0.1;
  const float depth = quantile_over(levels, 0.5, [](const ViewLevels& view) { return view.depth; });
  return has_flats ? share >= 0.8 && depth > 0.3F : share >= 0.4;
}

/// The mean line integral, if the dose were that of the flats.
float attenuation_of(const ViewLevels& view) {
  return view.mean_integral - std::log(view.air.value_or(view.bright));
}

/// An object darkens neighbouring views alike. Where they jump, and differ widely over the scan too, exposure
/// control is likely at work.
bool is_dose_erratic(Levels levels, const ScanGeometry& geometry) {
  constexpr double kNearCosine = 0.99;
  const std::vector<ViewGeometry>& views = geometry.views;
  for (std::size_t view = 1; view < views.size(); ++view) {
    if (dot(unit(views[view].detector - views[view].source),
            unit(views[view - 1].detector - views[view - 1].source)) < kNearCosine)
      return false;
  }
  std::vector<float> bends{0};
  for (std::size_t view = 2; view < levels.size(); ++view)
    bends.push_back(std::abs(attenuation_of(levels[view - 2]) - 2 * attenuation_of(levels[view - 1]) +
                             attenuation_of(levels[view])));
  const float jump = xray::quantile(std::move(bends), 0.5);
  return jump > 0.04F &&
         quantile_over(levels, 0.9, attenuation_of) - quantile_over(levels, 0.1, attenuation_of) >
             0.15F + 2 * jump;
}

/// Whether the brightest margins are those of the flats, and the darker ones do not darken their views.
bool agrees_with_flats(Levels levels) {
  std::vector<ViewLevels> found;
  std::ranges::copy_if(levels, std::back_inserter(found), shows_air_and_object);
  const auto spread = [&](const auto& value_of) {
    return quantile_over(found, 0.9, value_of) - quantile_over(found, 0.1, value_of);
  };
  const auto air_of = [](const ViewLevels& view) { return *view.air; };
  return quantile_over(found, 0.98, air_of) < 1.03F && quantile_over(found, 0.85, air_of) > 0.97F &&
         spread(attenuation_of) < spread([](const ViewLevels& view) { return view.mean_integral; });
}

/// For a scan that shows no air.
float stated_air(Levels levels, float bright, const Problem& problem, const Options& options) {
  constexpr float kMostIntegral = 30;
  const bool has_flats = problem.calibration.flats > 0;
  const bool has_dark_sides =
      share_with(levels, [](const ViewLevels& view) { return view.has_dark_sides; }) > 0.5;
  if (!has_flats && has_dark_sides && problem.has_floats && bright < kMostIntegral) {
    throw Error(
        "the views look like line integrals, as they are darker at the sides than in the middle; set "
        "intensity to attenuation if they are, or else air to the value of a pixel that sees air");
  }
  if ((has_flats || problem.has_floats) && bright < kMostTransmission) {
    if (options.method == Method::kTomosynthesis || !is_dose_erratic(levels, problem.geometry)) return 1;
    throw Error(
        "the dose varies, and the views show no air by which to measure it; set air to 1 to take the flats "
        "as they are");
  }
  if (options.method == Method::kTomosynthesis) return bright;  // which only shows contrast
  if (has_flats)
    throw Error(
        fmt::format("the views show no air, and are up to {:.3g} times as bright as the flats; set air "
                    "to their dose over that of the flats",
                    bright));
  throw Error(
      fmt::format("there are no flats, and the views show no air beside the object; give a calibration, or "
                  "set air to the "
                  "count of a pixel that sees air{}",
                  has_dark_sides ? ", or intensity to attenuation for line integrals" : ""));
}

/// The level of air, if it only scatters from pulse to pulse, and no view is brighter.
std::optional<float> steady_air(Levels levels) {
  std::vector<float> found;
  for (const ViewLevels& view : levels) {
    if (view.air) found.push_back(*view.air);
  }
  const float usual = xray::quantile(found, 0.5);
  double deviations = 0;
  double steps = 0;
  for (std::size_t index = 1; index < found.size(); ++index) {
    deviations += squared(found[index] / usual - 1) / found.size();
    steps += squared((found[index] - found[index - 1]) / usual) / (2 * found.size());
  }
  const double pulse_noise = std::sqrt(steps);
  if (std::sqrt(deviations) > 0.03 + 1.3 * pulse_noise) return std::nullopt;
  const auto brightest = [&](bool has_air) {
    return quantile_over(levels, 0.98, [=](const ViewLevels& view) {
      return view.air.has_value() == has_air ? view.bright : 0;
    });
  };
  return brightest(false) < 1.1 * brightest(true) ? std::optional(usual) : std::nullopt;
}

}  // namespace

std::vector<float> find_air(std::vector<ViewLevels> levels, const Problem& problem, const Options& options) {
  const int views = static_cast<int>(levels.size());
  forget_false_air(levels);
  // Floats up to 1 without flats are taken as corrected already.
  const float bright = quantile_over(levels, 0.9, [](const ViewLevels& view) { return view.bright; });
  const bool has_flats = problem.calibration.flats > 0 || (problem.has_floats && bright < kMostTransmission);
  if (!has_found_air(levels, has_flats))
    return std::vector(levels.size(), stated_air(levels, bright, problem, options));

  const std::optional<float> steady = steady_air(levels);
  if (!steady && has_flats && share_with(levels, shows_air_and_object) < 0.9 && agrees_with_flats(levels))
    return std::vector(levels.size(), 1.0F);
  std::vector<float> air(views);
  std::ranges::transform(levels, air.begin(), [](const ViewLevels& view) { return view.air.value_or(0); });
  for_each_run(
      views, [&](int view) { return !levels[view].air; },
      [&](Range run) {
        if (!steady && run.size() > std::max(2, views / 20) && options.method != Method::kTomosynthesis) {
          throw Error(fmt::format(
              "the dose varies, and {} views in a row show no air by which to measure it; set air to the "
              "count of a pixel that sees air, or to 1 if the flats hold for every view",
              run.size()));
        }
        const float before = air[run.begin > 0 ? run.begin - 1 : run.end];
        const float after = run.end < views ? air[run.end] : before;
        for (int view = run.begin; view < run.end; ++view)
          air[view] = steady.value_or(std::lerp(before, after, (view - run.begin + 1.0F) / (run.size() + 1)));
      });
  return air;
}

}  // namespace tactus::tomo
