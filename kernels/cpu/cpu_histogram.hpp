// histogram on the CPU. Successive votes go to different tables, so that none waits for the one before.
#pragma once

#include <algorithm>
#include <numeric>

#include "kernels/cpu/vectorized.hpp"
#include "kernels/image/histogram_bins.hpp"

namespace tactus::cpu {

inline constexpr int kVoteTables = 8;
inline constexpr int kVoteRunLength = 256;
using VoteTables = unsigned[kHistogramBins][kVoteTables];

template <class Kernel>
TACTUS_VECTORIZED void count_run(const Kernel kernel, int begin, int length, VoteTables& tables) {
  decltype(kernel(0)) votes[kVoteRunLength];
  for (int i = 0; i < length; ++i) votes[i] = kernel(begin + i);
  for (int i = 0; i < length; ++i) {
    for (const int bin : votes[i].bins) ++tables[bin][i % kVoteTables];
  }
}

template <class Kernel>
void histogram(int count, const Kernel& kernel, Histogram& result) {
  unsigned counts[kHistogramBins] = {};
#pragma omp parallel reduction(+ : counts)
  {
    VoteTables tables = {};
#pragma omp for nowait
    for (int begin = 0; begin < count; begin += kVoteRunLength) {
      count_run(kernel, begin, std::min(kVoteRunLength, count - begin), tables);
    }
    for (int bin = 0; bin < kHistogramBins; ++bin) {
      counts[bin] += std::accumulate(tables[bin], tables[bin] + kVoteTables, 0U);
    }
  }
  std::partial_sum(counts, counts + kHistogramBins, result.below + 1);
  kernel.finish(result.below);
}

}  // namespace tactus::cpu
