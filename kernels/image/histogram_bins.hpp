// The bins of a histogram, which several quantities can share. See histogram.hpp.
#pragma once

#include "kernels/math/pixel_math.hpp"

namespace tactus {

inline constexpr int kHistogramBins = 1024;
/// Takes the votes of samples that do not count.
inline constexpr int kNoBin = kHistogramBins - 1;

template <int Count>
struct Votes {
  int bins[Count];
};

/// A histogram's device memory, which starts as zeros.
struct Histogram {
  unsigned below[kHistogramBins + 1];  ///< the result: the votes for all bins before each
  unsigned counts[kHistogramBins];     ///< while blocks of threads add theirs
  unsigned finished_blocks;
};

/// Equal bins from `Least` to `Most`. Values beyond them go to the outermost ones.
template <int FirstBin, int Bins, int Least, int Most>
struct Axis {
  static constexpr int kEndBin = FirstBin + Bins;
  static constexpr float kBinsPerUnit = static_cast<float>(Bins) / (Most - Least);
  static_assert(kEndBin <= kNoBin);

  TACTUS_PORTABLE static int bin(float value) { return FirstBin + static_cast<int>(position(value)); }
  TACTUS_PORTABLE static unsigned total(const unsigned* below) { return below[kEndBin] - below[FirstBin]; }

  // These two need a vote on the axis, and take a bin's votes to be spread evenly over it.

  TACTUS_PORTABLE static float quantile(const unsigned* below, float share) {
    const float rank = share * static_cast<float>(total(below));
    int first = FirstBin;
    int end = kEndBin;
    while (end - first > 1) {
      const int middle = (first + end) / 2;
      (static_cast<float>(below[middle] - below[FirstBin]) <= rank ? first : end) = middle;
    }
    const float within = (rank - static_cast<float>(below[first] - below[FirstBin])) /
                         static_cast<float>(larger(below[end] - below[first], 1U));
    return Least + (static_cast<float>(first - FirstBin) + within) / kBinsPerUnit;
  }

  TACTUS_PORTABLE static float share_below(const unsigned* below, float value) {
    const int index = bin(value);
    const float within = position(value) - static_cast<float>(index - FirstBin);
    return (static_cast<float>(below[index] - below[FirstBin]) +
            within * static_cast<float>(below[index + 1] - below[index])) /
           static_cast<float>(total(below));
  }

 private:
  TACTUS_PORTABLE static float position(float value) {
    return clamped((value - Least) * kBinsPerUnit, 0.0F, Bins - 0.001F);
  }
};

}  // namespace tactus
