// The GPU's instances of the kernels that find the motion between two X-ray images.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/xray/motion/whole_motion_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(BinToOctaves);
TACTUS_GPU_MAP(HalveLevel);
TACTUS_GPU_MAP(MeasurePatches<false>);
TACTUS_GPU_MAP(MeasurePatches<true>);
TACTUS_GPU_TEAM_MAP(SolveMotion);
TACTUS_GPU_TEAM_MAP(ScoreShifts);
TACTUS_GPU_TEAM_MAP(ChooseShift);
TACTUS_GPU_REDUCE(FitWholeMotion);

}  // namespace tactus
