// The GPU's instances of the kernels for velocities and vessels.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/flow/vessel_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(flow::Store<flow::ConcomitantPhases>);
TACTUS_GPU_MAP(flow::SubtractPhases);
TACTUS_GPU_MAP(flow::AverageCells);
TACTUS_GPU_TEAM_MAP(flow::FitBackground);
TACTUS_GPU_MAP(flow::DecodeVelocity);

TACTUS_GPU_MAP(flow::Store<flow::FrameTimes>);
TACTUS_GPU_MAP(flow::KeepVelocity);
TACTUS_GPU_TEAM_MAP(flow::SearchCircles);
TACTUS_GPU_TEAM_MAP(flow::TrackVessel);

}  // namespace tactus
