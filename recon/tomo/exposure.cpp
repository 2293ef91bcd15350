#include "recon/tomo/exposure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

using Levels = std::span<const ViewLevels>;

constexpr float kMostTransmission = 1.5F;  // with noise

float quantile_over(Levels levels, double share, const auto& value_of) {
  std::vector<float> values(levels.size());
  std::ranges::transform(levels, values.begin(), value_of);
  return xray::quantile(std::move(values), share);
}

double share_with(Levels levels, const auto& holds) {
  return 1.0 * std::ranges::count_if(levels, holds) / levels.size();
}

bool shows_air_and_object(const ViewLevels& view) { return view.air && !view.is_empty; }

/// Calls visit(run) for each stretch of views for which `holds` is true.
void for_each_run(int views, const auto& holds, const auto& visit) {
  for (int begin = 0, end = 0; begin < views; begin = ++end) {
    while (end < views && holds(end)) ++end;
    if (end > begin) visit(Range{begin, end});
  }
}

/// A thick body darkens views too, but gradually, and it still shows in them.
std::vector<bool> mark_dark_views(Levels levels) {
  constexpr float kBlankShare = 1e-3F;  // 35 cm more of water
  const int views = static_cast<int>(levels.size());
  const float usual = quantile_over(levels, 0.9, [](const ViewLevels& view) { return view.bright; });
  const bool has_object =
      share_with(levels, [&](const ViewLevels& view) { return !view.is_empty && view.bright > usual / 2; }) >
      share_with(levels, [&](const ViewLevels& view) { return view.is_empty && view.bright > usual / 2; });
  std::vector<bool> is_void(views);
  for (int view = 0; view < views; ++view) {
    const ViewLevels& own = levels[view];
    is_void[view] =
        own.bright <= kBlankShare * usual || (has_object && own.is_empty && own.bright < usual / 2);
  }
  const auto is_sudden = [&](int inside, int outside) {
    return outside < 0 || outside == views || levels[inside].bright < kBlockedShare * levels[outside].bright;
  };
  for_each_run(
      views, [&](int view) { return levels[view].bright < kBlockedShare * usual; },
      [&](Range run) {
        if (is_sudden(run.begin, run.begin - 1) && is_sudden(run.end - 1, run.end))
          std::fill(is_void.begin() + run.begin, is_void.begin() + run.end, true);
      });
  return is_void;
}

/// A post covers a part of the views before and after those that it blocks. An object weighs about the same
/// from all sides, so these stand out by their mean.
void mark_partly_blocked_views(Levels levels, std::vector<bool>& is_void) {
  const int views = static_cast<int>(levels.size());
  std::vector<ViewLevels> others;
  for (int view = 0; view < views; ++view) {
    if (!is_void[view]) others.push_back(levels[view]);
  }
  if (others.empty() || share_with(others, shows_air_and_object) < 0.5) return;
  const float usual = quantile_over(others, 0.5, [](const ViewLevels& view) { return view.mean_integral; });
  const float spread = quantile_over(
      others, 0.5, [&](const ViewLevels& view) { return std::abs(view.mean_integral - usual); });
  const auto is_heavy = [&](int view) { return levels[view].mean_integral > usual + 6 * spread + 0.1F; };
  for (int view = 1; view < views; ++view)
    is_void[view] = is_void[view] || (is_void[view - 1] && is_heavy(view));
  for (int view = views - 2; view >= 0; --view)
    is_void[view] = is_void[view] || (is_void[view + 1] && is_heavy(view));
}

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
  if ((has_flats || problem.has_floats) && bright < kMostTransmission) return 1;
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

std::vector<float> find_air(Levels levels, const Problem& problem, const Options& options) {
  const int views = static_cast<int>(levels.size());
  // Floats up to 1 without flats are taken as corrected already.
  const float bright = quantile_over(levels, 0.9, [](const ViewLevels& view) { return view.bright; });
  if (!has_found_air(levels,
                     problem.calibration.flats > 0 || (problem.has_floats && bright < kMostTransmission)))
    return std::vector(levels.size(), stated_air(levels, bright, problem, options));

  const std::optional<float> steady = steady_air(levels);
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

}  // namespace

std::string Exposures::warning() const {
  return fmt::format("blank, blocked or lost views are left out: {} of {}, the first of them view {}",
                     void_views.size(), void_views.size() + air.size(), void_views.front() + 1);
}

Exposures find_exposures(std::span<const ViewLevels> levels, const Problem& problem, const Options& options) {
  std::vector<bool> is_void = mark_dark_views(levels);
  mark_partly_blocked_views(levels, is_void);
  Exposures exposures;
  std::vector<ViewLevels> exposed;
  for (int view = 0; view < std::ssize(levels); ++view) {
    is_void[view] ? exposures.void_views.push_back(view) : exposed.push_back(levels[view]);
  }
  if (exposed.empty()) throw Error("the views are blank: hardly a pixel counts more than its offset");
  forget_false_air(exposed);
  exposures.air = options.air ? std::vector(exposed.size(), static_cast<float>(*options.air))
                              : find_air(exposed, problem, options);
  return exposures;
}

}  // namespace tactus::tomo
