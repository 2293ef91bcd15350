// The GPU's instances of the kernels for off-resonance and the gradients' responses.
#include "kernels/cuda/map.cuh"
#include "kernels/mri/spiral/echo_field_kernels.hpp"
#include "kernels/mri/spiral/response_kernels.hpp"
#include "kernels/mri/spiral/segment_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(SegmentPhasors);
TACTUS_GPU_MAP(DemodulateReadouts);

TACTUS_GPU_MAP(PoolEchoProducts);
TACTUS_GPU_MAP(SmoothEchoProducts);
TACTUS_GPU_REDUCE(MeasureEchoField);
TACTUS_GPU_MAP(UnwrappingResidual);
TACTUS_GPU_MAP(TransformRows);
TACTUS_GPU_MAP(CompleteEchoField);

TACTUS_GPU_MAP(SetGradientAxes);
TACTUS_GPU_MAP(FilterTrajectory);

}  // namespace tactus
