// The sums from which the correlation of DRRs with X-ray views follows.
#pragma once

#include <cmath>

#include "kernels/extent.hpp"
#include "kernels/stream.hpp"
#include "kernels/sums.hpp"

namespace tactus {

enum class Measure {
  kGradientCorrelation,  ///< the mean of the correlations of the horizontal and the vertical derivative
  kCrossCorrelation,     ///< the correlation of the pixels themselves
  /// The correlation of gradients whose lengths saturate, so that an instrument or a bone that the CT lacks
  /// counts no more than any other edge.
  kEdgeCorrelation,
};

/// What is correlated at a pixel.
struct Features {
  static constexpr int kCount = 2;
  float value[kCount];

  /// Reads the eight neighbours too. The derivatives are Sobel's.
  TACTUS_PORTABLE static Features at(const float* pixel, int width, Measure measure) {
    if (measure == Measure::kCrossCorrelation) return {{*pixel, *pixel}};
    const float falling = pixel[width + 1] - pixel[-width - 1];
    const float rising = pixel[-width + 1] - pixel[width - 1];
    return {{falling + rising + 2 * (pixel[1] - pixel[-1]),
             falling - rising + 2 * (pixel[width] - pixel[-width])}};
  }

  TACTUS_PORTABLE float energy() const { return value[0] * value[0] + value[1] * value[1]; }

  /// A gradient that is much longer than `knee` gets the length 1.
  TACTUS_PORTABLE Features saturated(float knee) const {
    const float scale = 1 / std::sqrt(energy() + knee * knee);
    return {{value[0] * scale, value[1] * scale}};
  }
};

/// A pixel of a view, in one load.
struct alignas(16) TargetPixel {
  Features features;  ///< scaled so that their products with a DRR's give a correlation
  bool counts;        ///< never at the view's border
};

/// Σ f, Σ f² and Σ f · target, for the first feature f of a DRR and then for the second.
using MatchSums = Sums<3 * Features::kCount>;

/// Each work item sums a run of one DRR's pixels into a place of its own, so their order does not matter.
struct MatchRuns {
  static constexpr int kLength = 4096;

  Measure measure;
  Extent matrix;  ///< of each DRR, which may cover only a window of its view
  int view_width;
  float knee;                  ///< of the DRRs' edges
  const int* windows;          ///< has for each DRR the target under its first pixel
  const TargetPixel* targets;  ///< [view][y][x]
  const float* drrs;           ///< [DRR][y][x]
  MatchSums* sums;             ///< [DRR][run]

  /// The terms of one run.
  struct Run {
    Measure measure;
    Extent matrix;
    int view_width;
    float knee;
    int first;
    int length;
    const TargetPixel* targets;
    const float* pixels;

    TACTUS_PORTABLE MatchSums operator()(int index) const {
      const int x = (first + index) % matrix.width;
      const int y = (first + index) / matrix.width;
      if (x == 0 || y == 0 || x == matrix.width - 1 || y == matrix.height - 1) return {};
      const TargetPixel target = targets[y * view_width + x];
      if (!target.counts) return {};
      Features drr = Features::at(pixels + first + index, matrix.width, measure);
      if (measure == Measure::kEdgeCorrelation) drr = drr.saturated(knee);
      const float f = drr.value[0];
      const float g = drr.value[1];
      return {{f, f * f, f * target.features.value[0], g, g * g, g * target.features.value[1]}};
    }
  };

  TACTUS_PORTABLE static int runs_in(Extent matrix) { return divide_up(matrix.area(), kLength); }

  TACTUS_PORTABLE Run run(int item) const {
    const int drr = item / runs_in(matrix);
    const int first = item % runs_in(matrix) * kLength;
    const int left = matrix.area() - first;
    const std::size_t area = matrix.area();
    return {measure,
            matrix,
            view_width,
            knee,
            first,
            left < kLength ? left : kLength,
            targets + windows[drr],
            drrs + drr * area};
  }
};

namespace cuda {
void sum_matches(Stream& stream, int items, const MatchRuns& runs);
}

/// Gives way to urgent work, and returns when all are done.
void sum_matches(Stream& stream, int drrs, const MatchRuns& runs);

}  // namespace tactus
