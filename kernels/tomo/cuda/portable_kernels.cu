#include "kernels/cuda/work_items.cuh"
#include "kernels/tomo/correction_kernels.hpp"
#include "kernels/tomo/integral_kernels.hpp"
#include "kernels/tomo/volume_kernels.hpp"

namespace tactus {

TACTUS_GPU_YIELDING_MAP(TakeLogarithms<std::uint16_t>);
TACTUS_GPU_YIELDING_MAP(TakeLogarithms<float>);
TACTUS_GPU_YIELDING_MAP(RepairIntegrals<std::uint16_t>);
TACTUS_GPU_YIELDING_MAP(RepairIntegrals<float>);
TACTUS_GPU_YIELDING_MAP(WeighColumns);
TACTUS_GPU_YIELDING_MAP(FinishSlab);
TACTUS_GPU_YIELDING_MAP(TakeMiddle);
TACTUS_GPU_YIELDING_MAP(DivideByCoverage);
TACTUS_GPU_YIELDING_MAP(SpreadResiduals);
TACTUS_GPU_YIELDING_MAP(UpdateEstimate);
TACTUS_GPU_YIELDING_MAP(SmoothAlongAxis);
TACTUS_GPU_YIELDING_MAP(TakeFeatures);
TACTUS_GPU_YIELDING_MAP(BinViews);
TACTUS_GPU_YIELDING_MAP(MarkTrace);
TACTUS_GPU_YIELDING_MAP(FillTrace);
TACTUS_GPU_YIELDING_MAP(SampleScatterSources);
TACTUS_GPU_YIELDING_MAP(SpreadScatter);
TACTUS_GPU_YIELDING_MAP(FindPrimaryAir);
TACTUS_GPU_YIELDING_MAP(SubtractScatter);
TACTUS_GPU_YIELDING_MAP(UndoHardening);

}  // namespace tactus
