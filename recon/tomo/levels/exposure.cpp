#include "recon/tomo/levels/exposure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/error.hpp"
#include "recon/tomo/levels/air_levels.hpp"
#include "recon/tomo/levels/level_statistics.hpp"

namespace tactus::tomo {
namespace {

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

/// An object leaves the field gradually, so empty views right beside ones that show all of it are none of the
/// scan's: the beam was open, or the detector was saturated.
void mark_empty_views(Levels levels, std::vector<bool>& is_void) {
  const int views = static_cast<int>(levels.size());
  std::vector<float> weights;
  for (const ViewLevels& view : levels) {
    if (!view.is_empty) weights.push_back(view.mean_integral);
  }
  if (2 * weights.size() <= levels.size()) return;
  const float least = std::max(0.5F * xray::quantile(std::move(weights), 0.5), 0.02F);
  for_each_run(
      views, [&](int view) { return levels[view].is_empty; },
      [&](Range run) {
        float heaviest = 0;
        for (int view = run.begin; view < run.end; ++view) {
          if (!is_void[view]) heaviest = std::max(heaviest, levels[view].mean_integral);
        }
        const auto shows_object = [&](int view) {
          return view < 0 || view == views || levels[view].mean_integral > least + heaviest;
        };
        if (shows_object(run.begin - 1) && shows_object(run.end))
          std::fill(is_void.begin() + run.begin, is_void.begin() + run.end, true);
      });
}

/// How many views it usually takes to turn that far.
int views_in(double degrees, const ScanGeometry& geometry) {
  const std::vector<ViewGeometry>& views = geometry.views;
  std::vector<float> steps_rad{0};
  for (std::size_t view = 1; view < views.size(); ++view)
    steps_rad.push_back(length(unit(views[view].detector - views[view].source) -
                               unit(views[view - 1].detector - views[view - 1].source)));
  const double count = degrees * std::numbers::pi / 180 / xray::quantile(std::move(steps_rad), 0.5);
  return static_cast<int>(std::lround(std::clamp<double>(count, 1, views.size())));
}

/// An object weighs about the same from all sides, and what overhangs changes that only slowly. A post makes
/// the mean line integral jump, and has passed well within half a turn.
void mark_partly_blocked_views(Levels levels, const ScanGeometry& geometry, std::vector<bool>& is_void) {
  std::vector<int> order;
  for (int view = 0; view < std::ssize(levels); ++view) {
    if (!is_void[view]) order.push_back(view);
  }
  const int count = static_cast<int>(order.size());
  const int step = views_in(3, geometry);
  const int longest = views_in(150, geometry);
  const auto with_air = std::ranges::count_if(order, [&](int view) { return levels[view].air.has_value(); });
  if (count <= step || 2 * with_air < count) return;
  const auto weight = [&](int index) { return levels[order[index]].mean_integral; };
  const auto rise_to = [&](int index) { return weight(index) - weight(index - step); };
  std::vector<float> changes;
  for (int index = step; index < count; ++index) changes.push_back(std::abs(rise_to(index)));
  const float least_rise = 0.02F + 10 * xray::quantile(std::move(changes), 0.25);
  const float least_jump = 0.23F + least_rise;
  const auto jumps_at = [&](int index) {
    const ViewLevels& view = levels[order[index]];
    const ViewLevels& earlier = levels[order[index - step]];
    // A couch that clears the margin shows brighter air, and one that is seen edge on makes a dip.
    const float by_air = std::log(view.air.value_or(view.bright) / earlier.air.value_or(earlier.bright));
    const float by_dip = index < 2 * step ? 0 : -rise_to(index - step);
    return std::abs(order[index] - order[index - step]) <= 2 * step && rise_to(index) > least_jump &&
           std::max(by_air, by_dip) < rise_to(index) / 2;
  };
  for (int pass = 0; pass < 2; ++pass, std::ranges::reverse(order)) {
    for (int index = step; index < count; ++index) {
      if (!jumps_at(index)) continue;
      // Its rim, or another post, may have come into sight a little before the jump.
      int clear = index - step;
      for (int earlier = clear; earlier >= std::max(step, clear - 4 * step); --earlier) {
        if (rise_to(earlier) > least_rise) clear = earlier - 1;
      }
      const ViewLevels& before = levels[order[clear]];
      // A view that is covered wholly is dark rather than heavy.
      const auto is_covered = [&](int at) {
        return weight(at) > before.mean_integral + least_jump / 3 ||
               (at + step < count && rise_to(at + step) < -least_rise) ||
               (!levels[order[at]].air && levels[order[at]].bright < before.bright / 2);
      };
      int end = index + 1;
      while (end < count && is_covered(end)) ++end;
      if (!before.air || std::abs(order[end - 1] - order[clear]) > longest) continue;
      for (int blocked = clear + 1; blocked < end; ++blocked) is_void[order[blocked]] = true;
      index = end;
    }
  }
}

}  // namespace

std::string Exposures::warning() const {
  return fmt::format("blank, blocked or lost views are left out: {} of {}, the first of them view {}",
                     void_views.size(), void_views.size() + air.size(), void_views.front());
}

Exposures find_exposures(std::span<const ViewLevels> levels, const Problem& problem, const Options& options) {
  std::vector<bool> is_void = mark_dark_views(levels);
  mark_empty_views(levels, is_void);
  mark_partly_blocked_views(levels, problem.geometry, is_void);
  Exposures exposures;
  std::vector<ViewLevels> exposed;
  for (int view = 0; view < std::ssize(levels); ++view) {
    is_void[view] ? exposures.void_views.push_back(view) : exposed.push_back(levels[view]);
  }
  if (exposed.empty()) throw Error("the views are blank: hardly a pixel counts more than its offset");
  exposures.air = options.air ? std::vector(exposed.size(), static_cast<float>(*options.air))
                              : find_air(std::move(exposed), problem, options);
  return exposures;
}

}  // namespace tactus::tomo
