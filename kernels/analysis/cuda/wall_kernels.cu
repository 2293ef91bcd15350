// The GPU's instances of the kernels that track a heart's wall.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/analysis/diffusion_kernels.hpp"
#include "kernels/analysis/wall_point_kernel.hpp"
#include "kernels/analysis/wall_search_kernels.hpp"
#include "kernels/cuda/map.cuh"

namespace tactus {

TACTUS_GPU_REDUCE(analysis::MeasureSpeckle);
TACTUS_GPU_MAP(analysis::DiffuseSpeckle<true>);

TACTUS_GPU_TEAM_MAP(analysis::FollowWalls);
TACTUS_GPU_REDUCE(analysis::MeanIntensity);
TACTUS_GPU_TEAM_MAP(analysis::ScoreCircles);
TACTUS_GPU_MAP(analysis::ShortlistCircles);
TACTUS_GPU_TEAM_MAP(analysis::FitSeeds);
TACTUS_GPU_MAP(analysis::ChooseWalls);

TACTUS_GPU_TEAM_MAP(analysis::TrackWallPoints);

}  // namespace tactus
