#include "recon/tomo/levels/air_levels.hpp"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "kernels/error.hpp"
#include "recon/tomo/levels/level_statistics.hpp"
#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {
namespace {

constexpr float kMostTransmission = 1.5F;  // with noise
constexpr float kMostIntegral = 30;

/// A couch or a bath can fill the margins of some views, and pass for air at a lower dose. But then the rest
/// of those views has not got darker with it.
void forget_false_air(std::vector<ViewLevels>& levels) {
  const auto surest = std::ranges::max_element(
      levels, {}, [](const ViewLevels& view) { return shows_air_and_object(view) ? *view.air : 0; });
  if (!surest->air) return;
  const auto follow = [](auto trusted, const auto& end) {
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

std::vector<ViewLevels> with_air_and_object(Levels levels) {
  std::vector<ViewLevels> found;
  std::ranges::copy_if(levels, std::back_inserter(found), shows_air_and_object);
  return found;
}

/// Some views may seem to have a margin by chance. Margins that are darker than the flats throughout are
/// rather a part of the object, unless nearly all views have them, and something far denser between them.
bool has_found_air(Levels levels, bool has_flats) {
  const std::vector<ViewLevels> found = with_air_and_object(levels);
  if (found.size() < 0.05 * levels.size()) return false;
  // Empty views, as at the ends of a helix, are air too if the others show an object clearly.
  const bool is_clear = quantile_over(found, 0.5, std::mem_fn(&ViewLevels::depth)) > 0.3F;
  const double share =
      share_with(levels, [&](const ViewLevels& view) { return view.air && (is_clear || !view.is_empty); });
  const float brightest =
      quantile_over(levels, 0.98, [](const ViewLevels& view) { return view.air.value_or(0); });
  if (has_flats && brightest > 0.85F) return share >= 0.1;
  return has_flats ? share >= 0.8 && is_clear : share >= 0.4;
}

/// What the margins of a whole scan tell, with the noise of single views averaged out.
struct Margins {
  explicit Margins(Levels found)
      : level(quantile_over(found, 0.5, [](const ViewLevels& view) { return *view.air; })),
        outer_slope(quantile_over(found, 0.5, std::mem_fn(&ViewLevels::outer_slope))),
        inner_slope(quantile_over(found, 0.5, std::mem_fn(&ViewLevels::inner_slope))) {
    const auto off_usual = [&](const ViewLevels& view) { return std::abs(view.outer_slope - outer_slope); };
    uncertainty = 6 * quantile_over(found, 0.5, off_usual) / std::sqrt(static_cast<float>(found.size()));
  }

  /// A round bath or matrix is steepest at the detector's edge, whereas glare is so beside the object.
  bool darken_like_a_bath(float least_slope) const {
    return outer_slope > least_slope + uncertainty && outer_slope > 0.8F * inner_slope;
  }
  bool brighten_inward(float least_slope) const {
    return std::max(outer_slope, inner_slope) < -least_slope - uncertainty;
  }

  float level;
  float outer_slope;
  float inner_slope;
  float uncertainty = 0;
};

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
  const std::vector<ViewLevels> found = with_air_and_object(levels);
  const auto spread = [&](const auto& value_of) {
    return quantile_over(found, 0.9, value_of) - quantile_over(found, 0.1, value_of);
  };
  const auto air_of = [](const ViewLevels& view) { return *view.air; };
  return quantile_over(found, 0.98, air_of) < 1.03F && quantile_over(found, 0.85, air_of) > 0.97F &&
         spread(attenuation_of) < spread([](const ViewLevels& view) { return view.mean_integral; });
}

/// What the values tell of their own scale.
struct Scale {
  Scale(Levels levels, const Problem& problem)
      : bright(quantile_over(levels, 0.9, std::mem_fn(&ViewLevels::bright))),
        has_dark_sides(share_with(levels, std::mem_fn(&ViewLevels::has_dark_sides)) > 0.5),
        may_be_integrals(problem.calibration.flats == 0 && problem.has_floats() && bright < kMostIntegral),
        has_flats(problem.calibration.flats > 0 ||
                  (may_be_integrals && !has_dark_sides && std::abs(bright - 1) < 0.1F)) {}

  float bright;
  bool has_dark_sides;
  bool may_be_integrals;
  bool has_flats;  ///< is also set if the values reach about 1, and so seem corrected already
};

[[noreturn]] void refuse_integrals() {
  throw Error(
      "the views look like line integrals, as they are darker at the sides than in the middle; set "
      "intensity to attenuation if they are, or else air to the value of a pixel that sees air");
}

/// Returns the level of air for a scan that shows none.
float stated_air(Levels levels, const Scale& scale, const Problem& problem, const Options& options) {
  if (scale.may_be_integrals && scale.has_dark_sides) refuse_integrals();
  if (scale.has_flats && scale.bright < kMostTransmission) {
    if (options.method == Method::kTomosynthesis || !is_dose_erratic(levels, problem.geometry)) return 1;
    throw Error(
        "the dose varies, and the views show no air by which to measure it; set air to 1 to take the flats "
        "as they are");
  }
  // Tomosynthesis only shows contrast.
  if (options.method == Method::kTomosynthesis)
    return problem.has_floats() && scale.bright < kMostTransmission ? 1 : scale.bright;
  if (scale.has_flats)
    throw Error(
        fmt::format("the views show no air, and are up to {:.3g} times as bright as the flats; set air "
                    "to their dose over that of the flats",
                    scale.bright));
  throw Error(
      fmt::format("there are no flats, and the views show no air beside the object; give a calibration, or "
                  "set air to the {}",
                  scale.may_be_integrals ? "value of a pixel that sees air, which is 1 for transmissions, or "
                                           "intensity to attenuation for line "
                                           "integrals"
                                         : "count of a pixel that sees air"));
}

/// Transmissions and line integrals are often cut off at the level of air on purpose.
void refuse_saturated_air(Levels levels) {
  const auto is_lost = [](const ViewLevels& view) { return view.is_saturated && view.bright > 1.02F; };
  if (share_with(levels, is_lost) < 0.1) return;
  throw Error(
      "the air beside the object is saturated, so its level is unknown; take the views at a lower dose, or "
      "set "
      "air to the count that it would have, or with flats to their dose over that of the flats");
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

/// Whether the margins are matter in front of flats that hold. Throws Error for other margins that slope too
/// much to tell the level of air behind the object.
bool is_in_a_bath(Levels levels, bool has_flats, bool is_steady) {
  const Margins margins(with_air_and_object(levels));
  if (has_flats) {
    // The steep slope is that of a container of about twice the detector's width, and the slight one of five
    // times.
    const float integral = -std::log(margins.level);
    if (is_steady && integral > 0.03F && margins.darken_like_a_bath(0.01F + 0.2F * integral)) return true;
    // The beam may as well have drifted since the flats, which matters only if much is at stake.
    if (integral < 0.15F || !margins.darken_like_a_bath(0.01F + 0.03F * integral)) return false;
  } else if (!margins.darken_like_a_bath(0.2F) && !margins.brighten_inward(0.35F)) {
    return false;
  }
  throw Error(
      fmt::format("the margins beside the object slope, as in a bath or an uneven beam, and so do not tell "
                  "the level of air; {}",
                  has_flats ? "set air to the views' dose over that of the flats"
                            : "give flats, or set air to the count of a pixel that sees air"));
}

}  // namespace

std::vector<float> find_air(std::vector<ViewLevels> levels, const Problem& problem, const Options& options) {
  const int views = static_cast<int>(levels.size());
  const bool is_quantitative = options.method != Method::kTomosynthesis;
  const Scale scale(levels, problem);
  // Line integrals can be level where the object is thickest, which would pass for air.
  if (scale.may_be_integrals && share_with(levels, std::mem_fn(&ViewLevels::has_dark_lit_sides)) > 0.5)
    refuse_integrals();
  if (is_quantitative) refuse_saturated_air(levels);
  forget_false_air(levels);
  const bool has_air = has_found_air(levels, scale.has_flats);
  // Margins that would pass for air without the flats leave open which of the two holds, unless they rise as
  // they do within a wide tube.
  const bool has_margins = has_air || (is_quantitative && has_found_air(levels, false) &&
                                       !Margins(with_air_and_object(levels)).brighten_inward(0.05F));
  if (!has_margins) return std::vector(levels.size(), stated_air(levels, scale, problem, options));

  const std::optional<float> steady = steady_air(levels);
  if (is_quantitative && is_in_a_bath(levels, scale.has_flats, steady.has_value()))
    return std::vector(levels.size(), 1.0F);
  if (!has_air) {
    throw Error(
        "the margins beside the object are darker than the flats, and may be air at a lower dose or a part "
        "of "
        "the object; set air to the views' dose over that of the flats, which is 1 if they are the same");
  }
  if (!steady && scale.has_flats && share_with(levels, shows_air_and_object) < 0.9 &&
      agrees_with_flats(levels))
    return std::vector(levels.size(), 1.0F);
  std::vector<float> air(views);
  std::ranges::transform(levels, air.begin(), [](const ViewLevels& view) { return view.air.value_or(0); });
  for_each_run(
      views, [&](int view) { return !levels[view].air; },
      [&](Range run) {
        if (!steady && run.size() > std::max(2, views / 20) && is_quantitative) {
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
