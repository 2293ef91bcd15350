#include "kernels/registration/template_sweep.hpp"

#include <algorithm>
#include <climits>

#include "kernels/cpu/cpu_work_items.hpp"
#include "kernels/cpu/vectorized.hpp"

namespace tactus {
namespace {

/// A row of a tile is one vector of sums.
TACTUS_VECTORIZED void sweep_item(const TemplateSweep sweep, int item) {
  constexpr int kSide = TemplateSweep::kTileSide;
  constexpr int kRowsAtOnce = 4;
  static_assert(kTemplatePoints * INT8_MAX <= INT16_MAX);
  const Extent map = sweep.map();
  const TemplatePlacement placement = sweep.placements[sweep.placement_of(item)];
  const EdgePoint* points = sweep.points + sweep.template_of(item) * kTemplatePoints;
  int offsets[kTemplatePoints];
  for (int point = 0; point < kTemplatePoints; ++point)
    offsets[point] = placement.offset_of(points[point], map);

  TemplatePeak best{INT_MIN, 0};
  for (int tile = sweep.first_tile(item); tile < sweep.end_tile(item); ++tile) {
    for (int top = 0; top < kSide; top += kRowsAtOnce) {
      const int corner = sweep.corner_of(tile) + top * map.width;
      std::int16_t sums[kRowsAtOnce * kSide]{};
      for (const int offset : offsets) {
        const std::int8_t* responses = sweep.responses + corner + offset;
#pragma GCC unroll 4
        for (int y = 0; y < kRowsAtOnce; ++y) {
#pragma omp simd simdlen(kSide)
          for (int x = 0; x < kSide; ++x) sums[y * kSide + x] += responses[y * map.width + x];
        }
      }
      std::int16_t most = INT16_MIN;
      for (const std::int16_t sum : sums) most = std::max(most, sum);
      if (most < best.sum) continue;
      const int at = std::find(std::begin(sums), std::end(sums), most) - std::begin(sums);
      const TemplatePeak peak{most, corner + at / kSide * map.width + at % kSide};
      if (peak.beats(best)) best = peak;
    }
  }
  sweep.peaks[item] = best;
}

}  // namespace

void sweep_templates(Stream& stream, const TemplateSweep& sweep) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::sweep_templates(stream, sweep);
  }
  cpu::work_through(stream, sweep.items(), [&](int item) { sweep_item(sweep, item); });
}

}  // namespace tactus
