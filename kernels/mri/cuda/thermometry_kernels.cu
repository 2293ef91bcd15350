// The GPU's instances of the kernels that measure temperature.
#include "kernels/analysis/cuda/team_map.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/mri/thermometry/temperature_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(thermometry::SetFrameTime);
TACTUS_GPU_REDUCE(thermometry::MeasureLevel);
TACTUS_GPU_MAP(thermometry::CompareWithBaseline);
TACTUS_GPU_TEAM_MAP(thermometry::SumCells);
TACTUS_GPU_TEAM_MAP(thermometry::FitDrift);
TACTUS_GPU_TEAM_MAP(thermometry::ChooseDrift);
TACTUS_GPU_TEAM_MAP(thermometry::JudgeDrift);
TACTUS_GPU_REDUCE(thermometry::MeasurePhaseNoise);
TACTUS_GPU_MAP(thermometry::UnwrapInTime);
TACTUS_GPU_MAP(thermometry::CountCliffs);
TACTUS_GPU_MAP(thermometry::TakeTemperature);
TACTUS_GPU_MAP(thermometry::ExtendBaseline);
TACTUS_GPU_TEAM_MAP(thermometry::FindRowExtremes);
TACTUS_GPU_TEAM_MAP(thermometry::ReportHottestPlace);

}  // namespace tactus
