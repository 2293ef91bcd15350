// map and reduce on the GPU.
#pragma once

#include <algorithm>

#include "kernels/cuda/declarations.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/sums.hpp"

namespace tactus::cuda {

inline constexpr int kMapThreads = 128;
inline constexpr int kReduceThreads = 256;
/// Left alone, the compiler keeps to 32 registers, and waits for a kernel's loads a few at a time.
inline constexpr int kResidentThreads = 768;

/// A kernel that holds much in registers, and has few items, says so with a member kNeedsAllRegisters.
template <class Kernel>
inline constexpr int kResidentBlocks = requires {
  Kernel::kNeedsAllRegisters;
}
? 1 : kResidentThreads / kMapThreads;

template <class Kernel>
__global__ void __launch_bounds__(kMapThreads, kResidentBlocks<Kernel>)
    map_kernel(Extent extent, const __grid_constant__ Kernel kernel) {
  await_predecessor();
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < extent.area()) call_at(kernel, index % extent.width, index / extent.width);
}

/// The sum over a block of `Threads` threads, valid in thread 0.
template <int Threads, int Count>
__device__ Sums<Count> block_sum(Sums<Count> sums) {
  __shared__ Sums<Count> of_warps[Threads / kWarpSize];
  for (float& value : sums.value) {
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      value += __shfl_down_sync(kWholeWarp, value, distance);
    }
  }
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = sums;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < Threads / kWarpSize; ++warp) sums += of_warps[warp];
  }
  return sums;
}

/// Each block leaves its sum in `parts`; the last to arrive adds them in a fixed order.
template <class Kernel, class Result>
__global__ void __launch_bounds__(kReduceThreads, kResidentThreads / kReduceThreads)
    reduce_kernel(int count, const __grid_constant__ Kernel kernel, unsigned* arrivals, Result* parts) {
  await_predecessor();
  Result sums{};
  for (int index = blockIdx.x * kReduceThreads + threadIdx.x; index < count;
       index += gridDim.x * kReduceThreads) {
    sums += kernel(index);
  }
  sums = block_sum<kReduceThreads>(sums);

  bool is_last = false;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = sums;
    __threadfence();
    is_last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;  // wraps to 0 for the next reduction
    if (is_last) __threadfence();
  }
  if (!__syncthreads_or(is_last)) return;

  sums = {};
  for (unsigned block = threadIdx.x; block < gridDim.x; block += kReduceThreads) {
    for (int i = 0; i < Result::kCount; ++i) sums.value[i] += __ldcg(&parts[block].value[i]);
  }
  sums = block_sum<kReduceThreads>(sums);
  if (threadIdx.x == 0) kernel.finish(sums);
}

template <class Kernel>
void map(Stream& stream, Extent extent, const Kernel& kernel) {
  if (extent.area() == 0) return;
  // Small blocks spread a little work over all multiprocessors.
  const int threads = extent.area() < 128 * kMapThreads ? kWarpSize : kMapThreads;
  launch(stream, map_kernel<Kernel>, {divide_up(extent.area(), threads), threads}, extent, kernel);
}

template <class Kernel>
void reduce(Stream& stream, int count, const Kernel& kernel) {
  using Result = decltype(kernel(0));
  auto* scratch = static_cast<Sums<kMostSums>*>(as_cuda(stream).reduction_scratch());
  const int blocks = std::clamp(divide_up(count, kReduceThreads), 1, kMostReductionBlocks);
  launch(stream, reduce_kernel<Kernel, Result>, {blocks, kReduceThreads}, count, kernel,
         reinterpret_cast<unsigned*>(scratch), reinterpret_cast<Result*>(scratch + 1));
}

}  // namespace tactus::cuda

#define TACTUS_GPU_MAP(Kernel) template void cuda::map(Stream&, Extent, const Kernel&)
#define TACTUS_GPU_REDUCE(Kernel) template void cuda::reduce(Stream&, int, const Kernel&)
