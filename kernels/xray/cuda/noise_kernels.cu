// The GPU's instances of the kernels that reduce an X-ray image's noise.
#include "kernels/cuda/histogram.cuh"
#include "kernels/cuda/map.cuh"
#include "kernels/cuda/render.cuh"
#include "kernels/cuda/tile_map.cuh"
#include "kernels/xray/noise/average_kernels.hpp"
#include "kernels/xray/noise/shrinkage_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(BinCosines);
TACTUS_GPU_HISTOGRAM(MeasureSpectrum);

TACTUS_GPU_HISTOGRAM(MeasureDose);
TACTUS_GPU_RENDER(PredictFrame, Plane);
TACTUS_GPU_RENDER(StorePixel, Filtered<Filtered<Plane, Binomial>, DetectChange>);
TACTUS_GPU_RENDER(UpdateAverage, Filtered<Filtered<Plane, DoubtAverage>, Binomial>);

TACTUS_GPU_MAP(StoreRoots);
TACTUS_GPU_TILE_MAP(ShrinkCosines<Shrinkage::kPilot>);
TACTUS_GPU_TILE_MAP(ShrinkCosines<Shrinkage::kResult>);
TACTUS_GPU_TILE_MAP(ShrinkCosines<Shrinkage::kPilotAsResult>);

}  // namespace tactus
