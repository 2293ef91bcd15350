#include "recon/tomo/exposure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/error.hpp"
#include "recon/tomo/air_levels.hpp"
#include "recon/tomo/level_statistics.hpp"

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
  exposures.air = options.air ? std::vector(exposed.size(), static_cast<float>(*options.air))
                              : find_air(std::move(exposed), problem, options);
  return exposures;
}

}  // namespace tactus::tomo
