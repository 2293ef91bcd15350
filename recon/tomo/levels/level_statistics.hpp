// Figures over the views of a scan.
#pragma once

#include <algorithm>
#include <span>

#include "recon/tomo/levels/view_levels.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {

using Levels = std::span<const ViewLevels>;

float quantile_over(Levels levels, double share, const auto& value_of) {
  std::vector<float> values(levels.size());
  std::ranges::transform(levels, values.begin(), value_of);
  return xray::quantile(std::move(values), share);
}

double share_with(Levels levels, const auto& holds) {
  return 1.0 * std::ranges::count_if(levels, holds) / levels.size();
}

inline bool shows_air_and_object(const ViewLevels& view) { return view.air && !view.is_empty; }

/// Calls visit(run) for each stretch of views for which `holds` is true.
void for_each_run(int views, const auto& holds, const auto& visit) {
  for (int begin = 0, end = 0; begin < views; begin = ++end) {
    while (end < views && holds(end)) ++end;
    if (end > begin) visit(Range{begin, end});
  }
}

}  // namespace tactus::tomo
