// The GPU's instances of the kernels that find the motion between two X-ray images.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/xray/motion/motion_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(BinToOctaves);
TACTUS_GPU_MAP(HalveLevel);
TACTUS_GPU_MAP(MeasurePatches);
TACTUS_GPU_TEAM_MAP(SolveMotion);

}  // namespace tactus
