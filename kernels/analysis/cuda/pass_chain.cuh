// The passes of a PassChain on the GPU.
#pragma once

#include "kernels/analysis/pass_shape.hpp"
#include "kernels/cuda/work_items.cuh"

namespace tactus::cuda {

struct PassBlock {
  static constexpr int kThreads = 256;
  /// The most that a GPU holds at once. Those that find no room start when the items are gone, and leave.
  static constexpr int kBlocksPerMultiprocessor = 8;
};

/// Valid in thread 0. A block may call it again only after a barrier, as there is one between items.
__device__ inline double sum_over_block(double value) {
  __shared__ double of_warps[PassBlock::kThreads / kWarpSize];
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(kWholeWarp, value, distance);
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < PassBlock::kThreads / kWarpSize; ++warp) value += of_warps[warp];
  }
  return value;
}

template <class Kernel>
struct PassItem : PassBlock {
  PassShape shape;
  Kernel kernel;

  __device__ void operator()(int item) const {
    for (int cell = shape.begin(item) + threadIdx.x; cell < shape.end(item); cell += kThreads) {
      if constexpr (std::is_invocable_v<Kernel, int>) {
        kernel(cell);
      } else {
        kernel(cell % shape.extent.width, cell / shape.extent.width);
      }
    }
  }
};

template <class Kernel>
struct PartItem : PassBlock {
  PassShape shape;
  Kernel kernel;
  double* parts;

  __device__ void operator()(int item) const {
    double sum = 0;
    for (int cell = shape.begin(item) + threadIdx.x; cell < shape.end(item); cell += kThreads)
      sum += kernel(cell);
    sum = sum_over_block(sum);
    if (threadIdx.x == 0) parts[item] = sum;
  }
};

template <class Kernel>
struct TotalItem : PassBlock {
  int count;
  Kernel kernel;
  const double* parts;

  __device__ void operator()(int /*item*/) const {
    double sum = 0;
#pragma unroll 16
    for (int part = threadIdx.x; part < count; part += kThreads) sum += parts[part];
    sum = sum_over_block(sum);
    if (threadIdx.x == 0) kernel.finish(sum);
  }
};

template <class Item>
void launch_items(Stream& stream, int count, const Item& item, int* drawn, Permit permit) {
  const int resident_blocks = as_cuda(stream).item_counter().multiprocessors * Item::kBlocksPerMultiprocessor;
  launch(stream, item_kernel<Item>, {std::min(resident_blocks, count), Item::kThreads}, count, drawn, permit,
         item);
}

template <class Kernel>
void launch_pass(Stream& stream, PassShape shape, const Kernel& kernel, int* drawn, Permit permit) {
  launch_items(stream, shape.items(), PassItem<Kernel>{{}, shape, kernel}, drawn, permit);
}

template <class Kernel>
void launch_parts(Stream& stream, PassShape shape, const Kernel& kernel, double* parts, int* drawn,
                  Permit permit) {
  launch_items(stream, shape.items(), PartItem<Kernel>{{}, shape, kernel, parts}, drawn, permit);
}

template <class Kernel>
void launch_total(Stream& stream, int count, const Kernel& kernel, const double* parts, int* drawn,
                  Permit permit) {
  launch_items(stream, 1, TotalItem<Kernel>{{}, count, kernel, parts}, drawn, permit);
}

}  // namespace tactus::cuda

#define TACTUS_GPU_PASS(Kernel) \
  template void cuda::launch_pass(Stream&, PassShape, const Kernel&, int*, Permit)
#define TACTUS_GPU_SUM_PASS(Kernel)                                                           \
  template void cuda::launch_parts(Stream&, PassShape, const Kernel&, double*, int*, Permit); \
  template void cuda::launch_total(Stream&, int, const Kernel&, const double*, int*, Permit)
