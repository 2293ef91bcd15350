#include "kernels/analysis/cuda/pass_chain.cuh"
#include "kernels/analysis/walker_kernels.hpp"

namespace tactus {

TACTUS_GPU_PASS(walker::MergeEdges);
TACTUS_GPU_PASS(walker::SetRelaxation);
TACTUS_GPU_PASS(walker::TakeDefect);
TACTUS_GPU_PASS(walker::Restrict<0>);
TACTUS_GPU_PASS(walker::Restrict<1>);
TACTUS_GPU_PASS(walker::Prolong);
TACTUS_GPU_PASS(walker::Relax);
TACTUS_GPU_PASS(walker::MarkEdges);
TACTUS_GPU_PASS(walker::WeighEdges);
TACTUS_GPU_PASS(walker::PoseLabel);
TACTUS_GPU_PASS(walker::TurnDirection);
TACTUS_GPU_PASS(walker::CountLabel);
TACTUS_GPU_SUM_PASS(walker::MeasureSteps);
TACTUS_GPU_SUM_PASS(walker::MeasureInflow);
TACTUS_GPU_SUM_PASS(walker::FinishCycle);
TACTUS_GPU_SUM_PASS(walker::ChooseStep);
TACTUS_GPU_SUM_PASS(walker::TakeStep);
TACTUS_GPU_SUM_PASS(walker::CountDoubts);

}  // namespace tactus
