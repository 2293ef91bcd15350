// The GPU's instances of the X-ray kernels that are not rendered in tiles.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/histogram.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/xray/compression_kernels.hpp"
#include "kernels/xray/convolution_kernels.hpp"
#include "kernels/xray/dark_anatomy_kernels.hpp"
#include "kernels/xray/defect_kernels.hpp"
#include "kernels/xray/display_kernels.hpp"
#include "kernels/xray/filters.hpp"
#include "kernels/xray/void_kernels.hpp"
#include "kernels/xray/widen_counts.hpp"

namespace tactus {

TACTUS_GPU_MAP(FollowTemperature);
TACTUS_GPU_REDUCE(MeasureDrift<std::uint16_t>);
TACTUS_GPU_REDUCE(MeasureDrift<float>);
TACTUS_GPU_HISTOGRAM(SurveyFrame<std::uint16_t>);
TACTUS_GPU_HISTOGRAM(SurveyFrame<float>);
TACTUS_GPU_REDUCE(JudgeFrame);
TACTUS_GPU_MAP(RepairDefects<std::uint16_t>);
TACTUS_GPU_MAP(RepairDefects<float>);
TACTUS_GPU_MAP(CorrectLag<2>);
TACTUS_GPU_MAP(CorrectLag<4>);
TACTUS_GPU_MAP(Rearrange);
TACTUS_GPU_MAP(WidenCounts);
TACTUS_GPU_HISTOGRAM(MeasureLevel);

TACTUS_GPU_MAP(SharpenAgainst);
TACTUS_GPU_MAP(GatherTiles);
TACTUS_GPU_MAP(MultiplyTiles);
TACTUS_GPU_MAP(ScatterTiles);

TACTUS_GPU_MAP(MeasureCells);
TACTUS_GPU_REDUCE(FindDarkAnatomy);
TACTUS_GPU_TEAM_MAP(FindOpenField);
TACTUS_GPU_HISTOGRAM(FollowLevels);
TACTUS_GPU_MAP(FollowDistribution);
TACTUS_GPU_MAP(EqualizeGreys);
TACTUS_GPU_REDUCE(MeasureDetail);
TACTUS_GPU_TEAM_MAP(FillToneGrid);

}  // namespace tactus
