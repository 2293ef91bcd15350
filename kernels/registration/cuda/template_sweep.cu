#include <climits>

#include "kernels/cuda/work_items.cuh"
#include "kernels/registration/template_sweep.hpp"

namespace tactus::cuda {
namespace {

/// A thread has one position of each tile.
struct SweepItem {
  static constexpr int kSide = TemplateSweep::kTileSide;
  static constexpr int kThreads = kSide * kSide;
  static constexpr int kBlocksPerMultiprocessor = 4;
  static_assert(kTemplatePoints <= kThreads);
  TemplateSweep sweep;

  __device__ void operator()(int item) const {
    __shared__ int offsets[kTemplatePoints];
    __shared__ TemplatePeak peaks[kThreads];
    const int thread = threadIdx.x;
    const Extent map = sweep.map();
    if (thread < kTemplatePoints) {
      offsets[thread] = sweep.placements[sweep.placement_of(item)].offset_of(
          sweep.points[sweep.template_of(item) * kTemplatePoints + thread], map);
    }
    __syncthreads();

    TemplatePeak best{INT_MIN, 0};
    for (int tile = sweep.first_tile(item); tile < sweep.end_tile(item); ++tile) {
      TemplatePeak peak{0, sweep.corner_of(tile) + thread / kSide * map.width + thread % kSide};
#pragma unroll 16
      for (int point = 0; point < kTemplatePoints; ++point)
        peak.sum += __ldg(sweep.responses + (peak.position + offsets[point]));
      if (peak.beats(best)) best = peak;
    }
    peaks[thread] = best;
    for (int half = kThreads / 2; half > 0; half /= 2) {
      __syncthreads();
      if (thread < half && peaks[thread + half].beats(peaks[thread])) peaks[thread] = peaks[thread + half];
    }
    if (thread == 0) sweep.peaks[item] = peaks[0];
  }
};

}  // namespace

void sweep_templates(Stream& stream, const TemplateSweep& sweep) {
  work_through(stream, sweep.items(), SweepItem{sweep});
}

}  // namespace tactus::cuda
