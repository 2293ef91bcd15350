// Portable kernels whose threads work together, for a chain of small steps that would each cost a launch.
//
//   team_map(stream, count, kernel)   kernel(team, scratch, i), with a Kernel::Scratch that the team shares
//
// A team is a block on the GPU, and one thread on the CPU. All its members run the kernel's own statements
// alike, so these must not write to memory, and share out the work with:
//
//   team.each(count, work)    work(i); what it writes is then visible to all
//   team.sum(count, term)     Σ term(i), of Sums; for a few dozen terms
//   team.best(count, score)   the first i with the highest score(i); NaN loses, and 0 if all do
//
// For the GPU, one .cu file has to instantiate each kernel with the macro of cuda/team_map.cuh.
#pragma once

#include <limits>

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/portable.hpp"

namespace tactus {
namespace cuda {

template <class Kernel>
void team_map(Stream& stream, int count, const Kernel& kernel);

}  // namespace cuda

struct TeamOfOne {
  template <class Work>
  void each(int count, const Work& work) const {
    for (int i = 0; i < count; ++i) work(i);
  }

  template <class Term>
  auto sum(int count, const Term& term) const {
    return sum_of(count, term);
  }

  template <class Score>
  int best(int count, const Score& score) const {
    int winner = 0;
    float highest = -std::numeric_limits<float>::infinity();
    for (int i = 0; i < count; ++i) {
      if (const float value = score(i); value > highest) {
        highest = value;
        winner = i;
      }
    }
    return winner;
  }
};

template <class Kernel>
void team_map(Stream& stream, int count, const Kernel& kernel) {
  if constexpr (kHasCuda) {
    if (stream.device().is_gpu()) return cuda::team_map(stream, count, kernel);
  }
  as_cpu(stream).run([=] {
#ifndef __CUDACC__
#pragma omp parallel for schedule(dynamic) if (count > 1)
#endif
    for (int index = 0; index < count; ++index) {
      typename Kernel::Scratch scratch;
      kernel(TeamOfOne{}, scratch, index);
    }
  });
}

}  // namespace tactus
