// The GPU's instances of the kernels that follow the C-arm and draw the overlay.
#include "kernels/cuda/map.cuh"
#include "kernels/overlay/overlay_kernels.hpp"
#include "kernels/set_value.hpp"

namespace tactus {

TACTUS_GPU_MAP(SetValue<CarmView>);
TACTUS_GPU_MAP(SetValue<OverlayState>);
TACTUS_GPU_MAP(CoverPixels);
TACTUS_GPU_MAP(BlendOverlay);
TACTUS_GPU_MAP(BinView);

}  // namespace tactus
