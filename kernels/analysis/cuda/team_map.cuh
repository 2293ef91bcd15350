// team_map on the GPU.
#pragma once

#include "kernels/analysis/team_map.hpp"
#include "kernels/cuda/launch.cuh"

namespace tactus::cuda {

inline constexpr int kTeamThreads = 512;

struct BlockTeam {
  template <class Work>
  __device__ void each(int count, const Work& work) const {
    __syncthreads();  // others may still read what this overwrites
    for (int i = threadIdx.x; i < count; i += kTeamThreads) work(i);
    __syncthreads();
  }

  /// Every warp adds all terms, which needs no barrier.
  template <class Term>
  __device__ auto sum(int count, const Term& term) const {
    decltype(term(0)) sums{};
    for (int i = threadIdx.x % kWarpSize; i < count; i += kWarpSize) sums += term(i);
    for (float& value : sums.value) {
      for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(kWholeWarp, value, distance);
      }
    }
    return sums;
  }

  template <class Score>
  __device__ int best(int count, const Score& score) const {
    Entry own{-INFINITY, 0};
    for (int i = threadIdx.x; i < count; i += kTeamThreads) {
      if (const float value = score(i); value > own.score) own = {value, i};
    }
    return best_in_block(own);
  }

 private:
  struct Entry {
    float score;
    int index;
  };

  static __device__ Entry best_in_warp(Entry own) {
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      const Entry other{__shfl_xor_sync(kWholeWarp, own.score, distance),
                        __shfl_xor_sync(kWholeWarp, own.index, distance)};
      if (other.score > own.score || (other.score == own.score && other.index < own.index)) own = other;
    }
    return own;
  }

  static __device__ int best_in_block(Entry own) {
    constexpr int kWarps = kTeamThreads / kWarpSize;
    __shared__ Entry of_warps[kWarps];
    own = best_in_warp(own);
    __syncthreads();
    if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = own;
    __syncthreads();
    return best_in_warp(of_warps[threadIdx.x % kWarps]).index;
  }
};

template <class Kernel>
__global__ void __launch_bounds__(kTeamThreads) team_kernel(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Scratch scratch;
  await_predecessor();
  kernel(BlockTeam{}, scratch, blockIdx.x);
}

template <class Kernel>
void team_map(Stream& stream, int count, const Kernel& kernel) {
  if (count > 0) launch(stream, team_kernel<Kernel>, {count, kTeamThreads}, kernel);
}

}  // namespace tactus::cuda

#define TACTUS_GPU_TEAM_MAP(Kernel) template void cuda::team_map(Stream&, int, const Kernel&)
