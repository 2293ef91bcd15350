// The GPU's instances of the kernels of subtraction and the roadmap.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/cuda/render.cuh"
#include "kernels/xray/subtraction/edge_kernels.hpp"
#include "kernels/xray/subtraction/mark_kernels.hpp"
#include "kernels/xray/subtraction/mask_kernels.hpp"
#include "kernels/xray/subtraction/match_kernels.hpp"
#include "kernels/xray/subtraction/roadmap_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(AdvanceMask);
TACTUS_GPU_RENDER(AverageIntoMask, Plane);
TACTUS_GPU_REDUCE(FindFieldCentre);
TACTUS_GPU_MAP(ScoreBlades);
TACTUS_GPU_MAP(ChooseBlades);
TACTUS_GPU_MAP(TraceFieldEdge);
TACTUS_GPU_MAP(EvenFieldEdge);
TACTUS_GPU_MAP(ContinueField);
TACTUS_GPU_MAP(MarkClosedPixels);
TACTUS_GPU_MAP(SampleMatch);
TACTUS_GPU_TEAM_MAP(JudgeMatch);
TACTUS_GPU_MAP(DescribeRatio);
TACTUS_GPU_RENDER(DivideByMask, MovedMask);

TACTUS_GPU_MAP(AdvanceRoadmap);
TACTUS_GPU_RENDER(StorePixel, Filtered<OpacityInMask, LocalMean>);
TACTUS_GPU_MAP(SampleOpacity);
TACTUS_GPU_REDUCE(WatchInjection);
TACTUS_GPU_MAP(UpdateMap);
TACTUS_GPU_RENDER(StorePixel, LiveWithVessels);
TACTUS_GPU_MAP(MarkImage);

}  // namespace tactus
