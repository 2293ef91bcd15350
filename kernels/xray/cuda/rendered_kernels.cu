// The GPU's instances of the X-ray image expressions.
#include "kernels/cuda/render.cuh"
#include "kernels/xray/compression_kernels.hpp"
#include "kernels/xray/convolution_kernels.hpp"
#include "kernels/xray/detector_kernels.hpp"
#include "kernels/xray/display_kernels.hpp"
#include "kernels/xray/filters.hpp"

namespace tactus {

TACTUS_GPU_RENDER(StorePixel, Corrected<std::uint16_t>);
TACTUS_GPU_RENDER(StorePixel, Corrected<float>);

TACTUS_GPU_RENDER(StorePixel, Filtered<Plane, Sharpen>);
TACTUS_GPU_RENDER(StoreGrey, Plane);
TACTUS_GPU_RENDER(StoreGrey, Filtered<Plane, Sharpen>);
TACTUS_GPU_RENDER(StoreCompressedGrey, Plane);
TACTUS_GPU_RENDER(StoreCompressedGrey, Filtered<Plane, Sharpen>);
TACTUS_GPU_RENDER(StoreAttenuation, Plane);

TACTUS_GPU_RENDER(StorePixel, Filtered<Plane, Median<1>>);
TACTUS_GPU_RENDER(StorePixel, Filtered<Plane, Median<2>>);
TACTUS_GPU_RENDER(StorePixel, Filtered<Plane, WeightedSum<2, 2>>);
TACTUS_GPU_RENDER(StorePixel, Filtered<Plane, WeightedSum<4, 4>>);
TACTUS_GPU_RENDER(StorePixel, RowsThenColumns<3>);
TACTUS_GPU_RENDER(StorePixel, RowsThenColumns<7>);
TACTUS_GPU_RENDER(StorePixel, RowsThenColumns<15>);

}  // namespace tactus
