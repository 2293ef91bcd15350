// Portable kernels that work on a tile in steps, with few threads and many registers for each.
//
//   tile_map(stream, count, kernel)   kernel(team, scratch, i), with a Kernel::Scratch that the team shares
//
// A team is a block of Kernel::kThreads on the GPU, and one thread on the CPU. Each step is a call of
//
//   team.in_lanes<Width>(rows, work)   work(x, y); what it writes is then visible to all
//
// On the CPU, a row is one SIMD loop. For the GPU, one .cu file has to instantiate each kernel with the macro
// of cuda/tile_map.cuh.
#pragma once

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/cpu/vectorized.hpp"

namespace tactus {
namespace cuda {

template <class Kernel>
void tile_map(Stream& stream, int count, const Kernel& kernel);

}  // namespace cuda

namespace cpu {

template <int Width, class Work>
TACTUS_WIDELY_VECTORIZED void run_in_lanes(int rows, const Work work) {
  for (int y = 0; y < rows; ++y) {
#ifndef __CUDACC__
#pragma omp simd
#endif
    for (int x = 0; x < Width; ++x) work(x, y);
  }
}

struct SimdTeam {
  template <int Width, class Work>
  void in_lanes(int rows, const Work& work) const {
    run_in_lanes<Width>(rows, work);
  }
};

}  // namespace cpu

template <class Kernel>
void tile_map(Stream& stream, int count, const Kernel& kernel) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::tile_map(stream, count, kernel);
  }
  as_cpu(stream).run([=] {
#ifndef __CUDACC__
#pragma omp parallel for schedule(dynamic) if (count > 1)
#endif
    for (int index = 0; index < count; ++index) {
      alignas(64) typename Kernel::Scratch scratch;
      kernel(cpu::SimdTeam{}, scratch, index);
    }
  });
}

}  // namespace tactus
