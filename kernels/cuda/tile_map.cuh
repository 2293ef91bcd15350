// tile_map on the GPU.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/image/tile_map.hpp"

namespace tactus::cuda {

template <int Threads>
struct TileTeam {
  template <int Width, class Work>
  __device__ __forceinline__ void in_lanes(int rows, const Work& work) const {
    for (unsigned i = threadIdx.x; i < rows * Width; i += Threads) work(i % Width, i / Width);
    __syncthreads();
  }
};

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, Kernel::kResidentTeams)
    tile_kernel(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Scratch scratch;
  await_predecessor();
  kernel(TileTeam<Kernel::kThreads>{}, scratch, blockIdx.x);
}

template <class Kernel>
void tile_map(Stream& stream, int count, const Kernel& kernel) {
  if (count > 0) launch(stream, tile_kernel<Kernel>, {count, Kernel::kThreads}, kernel);
}

}  // namespace tactus::cuda

#define TACTUS_GPU_TILE_MAP(Kernel) template void cuda::tile_map(Stream&, int, const Kernel&)
