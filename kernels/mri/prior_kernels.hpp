// Portable kernels that say what a window's images are expected to be, and how firmly. Each expectation is a
// quadratic whose weights are renewed in every Newton step, so together they act as robust penalties.
//
// Weights are relative to a frequency that was measured, and heights are in units of the noise.
#pragma once

#include "kernels/mri/motion_kernels.hpp"

namespace tactus {

/// The frames from before the window, in no order: [slot][map][y][x].
struct FrameHistory {
  static constexpr int kSlots = 16;
  static constexpr float kEmpty = 1e10F;  ///< is like nothing in an image

  Complex* images;
};

/// Pulls each pixel towards its earlier values, as far as their neighbourhoods looked like its own. This is
/// non-local means (Buades et al., CVPR 2005) along time. What is new has no like, and gets no pull. It runs
/// over {inner_pixels, layers}, and leaves out the first and the last row.
struct RecallLikePlaces {
  static constexpr float kHeight = 1.1F;  ///< of the difference at which two places are no longer alike

  FrameWindow window;
  FrameHistory history;
  float strength;
  ImagePrior prior;

  Extent extent() const { return {window.pixels() - 2 * window.size, window.layers()}; }

  TACTUS_PORTABLE void operator()(int inner_pixel, int layer) const {
    constexpr float kNeighbourShare = 0.085F;
    const int size = window.size;
    const int pixel = window.map_start(layer) + inner_pixel + size;
    const int i = layer * window.pixels() + inner_pixel + size;
    const Complex* own = window.images + i;
    const float energy = window.coil_energy[pixel];
    const float scale = energy / squared(kHeight * window.state->noise);
    float total = 0;
    Complex pull{};
    TACTUS_UNROLL
    for (int slot = 0; slot < FrameHistory::kSlots; ++slot) {
      const Complex* earlier = history.images + slot * window.frame_pixels() + pixel;
      const auto distance = [&](int offset)
                                TACTUS_INLINE_LAMBDA { return norm(earlier[offset] - own[offset]); };
      const float around = distance(-1) + distance(1) + distance(-size) + distance(size);
      const float mean = (1 - 4 * kNeighbourShare) * distance(0) + kNeighbourShare * around;
      const float likeness = squared(squared(larger(1 - mean * scale, 0.0F)));
      total += likeness;
      pull += (*earlier - *own) * likeness;
    }
    const float weight = strength * energy / (1 + total);
    prior.recalled_weight[i] = weight * total;
    prior.recalled_pull[i] = pull * weight;
  }
};

struct PriorWeights {
  float in_time;        ///< for a prediction that errs by the noise
  float least_in_time;  ///< is added for any error, since a frame alone has too few data
  float in_space;       ///< for a slope as high as the noise
  float edge_height;    ///< smaller slopes all get the same weight
  float towards_zero;
  float like_places = 0;  ///< for a pixel that has many
};

/// Weighs each frame's change along the flow, to the frame before and the one after, and its slopes in space.
/// Still tissue thus averages over many frames, and moving tissue over few. It runs over the stacked layers.
struct WeighPrior {
  static constexpr float kTimeHeight = 0.125F;  ///< smaller errors of a prediction all get the same weight
  /// The frame before the window is fixed, and would make the others lag if the next frame weighed no more.
  static constexpr float kNextFrameFactor = 1.3F;
  /// The phase of flow is flat but for a few vessels, in which it changes from each frame to the next.
  static constexpr float kExponentLeastInTime = 0.2F;
  static constexpr float kExponentInSpace = 1.5F;

  FrameWindow window;
  PriorWeights weights;
  bool has_recalled;
  ImagePrior prior;

  /// Returns the binomial mean of 3 × 3 pixels.
  TACTUS_PORTABLE float mean_around(const float* values, int x, int y) const {
    const int size = window.size;
    const auto of_row = [&](int row) {
      const float* line = values + row * size;
      return line[larger(x - 1, 0)] + 2 * line[x] + line[smaller(x + 1, size - 1)];
    };
    return (of_row(larger(y - 1, 0)) + 2 * of_row(y) + of_row(smaller(y + 1, size - 1))) * (1.0F / 16);
  }

  /// Returns the error of a frame's prediction at the place to which a pixel of the frame before has moved.
  /// The error at the pixel itself would push the fine detail of fast tissue the wrong way.
  TACTUS_PORTABLE Complex error_where_it_goes(int layer, int x, int y) const {
    const Shift shift = window.shift_at(layer, x, y);
    const int start = layer * window.pixels();
    return sample_square(window.size, static_cast<float>(x) + shift.x, static_cast<float>(y) + shift.y,
                         [&](int i) { return window.images[start + i] - window.predictions[start + i]; });
  }

  /// Returns the mean of |grad ρ|² at a pixel and its four neighbours.
  TACTUS_PORTABLE float squared_slope(const Complex* image, int x, int y) const {
    const int size = window.size;
    const Complex* centre = image + clamped(y, 1, size - 3) * size + clamped(x, 1, size - 3);
    const auto at = [&](int i) {
      return norm(centre[i + 1] - centre[i]) + norm(centre[i + size] - centre[i]);
    };
    return (2 * at(0) + at(-1) + at(1) + at(-size) + at(size)) * (1.0F / 6);
  }

  TACTUS_PORTABLE void operator()(int x, int stacked_y) const {
    const int size = window.size;
    const int layer = stacked_y / size;
    const int y = stacked_y % size;
    const int i = stacked_y * size + x;
    const float* energies = window.coil_energy + window.map_start(layer) + y * size + x;
    const float energy = *energies;
    const float per_noise = energy / squared(window.state->noise);
    const bool is_exponent = window.has_exponents && layer % window.maps > 0;
    const float least_in_time = weights.least_in_time * (is_exponent ? kExponentLeastInTime : 1);
    const float in_space = weights.in_space * (is_exponent ? kExponentInSpace : 1);
    const auto weight_in_time = [&](int later_layer) {
      const float surprise = mean_around(window.surprise + later_layer * window.pixels(), x, y);
      const float error = sqrtf(surprise * per_noise + squared(kTimeHeight));
      return energy * (least_in_time + weights.in_time / (error * sqrtf(error)));
    };

    const Complex own = window.images[i];
    float weight = weight_in_time(layer);
    Complex pull = (window.predictions[i] - own) * weight - own * (weights.towards_zero * energy);
    weight += weights.towards_zero * energy;
    if (layer + window.maps < window.layers()) {
      const float next_weight = kNextFrameFactor * weight_in_time(layer + window.maps);
      weight += next_weight;
      pull += error_where_it_goes(layer + window.maps, x, y) * next_weight;
    }
    if (has_recalled) {
      weight += prior.recalled_weight[i];
      pull += prior.recalled_pull[i];
    }
    // The smoothing must reach neither into the next row or layer, nor to a pixel that no coil sees.
    const float shared_energy =
        x + 1 < size && y + 1 < size ? smaller(energy, smaller(energies[1], energies[size])) : 0;
    const float slope = squared_slope(window.images + layer * window.pixels(), x, y);
    const float edge = in_space * shared_energy / sqrtf(slope * per_noise + squared(weights.edge_height));

    // The data's share of the diagonal is about the share of k-space that a real-time frame measures.
    constexpr float kDataShare = 0.12F;
    constexpr float kLeastDiagonal = 1e-7F;
    prior.weight[i] = weight;
    prior.pull[i] = pull;
    prior.edge[i] = edge;
    prior.preconditioner[i] =
        kDataLevel * kDataShare / (kDataShare * energy + weight + 4 * edge + kLeastDiagonal);
  }
};

/// Ends a frame: the oldest image joins the history, and all others age by one. It runs over a frame's
/// maps.
struct AgeFrames {
  FrameWindow window;
  FrameHistory history;

  TACTUS_PORTABLE void operator()(int i) const {
    constexpr float kLeastRate = 0.06F;
    const int pixels = window.frame_pixels();
    const int known = window.state->known_frames;
    Complex* images = window.images + i;
    history.images[known % FrameHistory::kSlots * pixels + i] =
        known > window.frames ? images[-pixels] : Complex{FrameHistory::kEmpty, 0};
    for (int frame = 0; frame < window.frames; ++frame) images[(frame - 1) * pixels] = images[frame * pixels];
    for (int frame = 1; frame < window.frames; ++frame)
      window.predictions[(frame - 1) * pixels + i] = window.predictions[frame * pixels + i];
    const float rate = larger(kLeastRate, 1 / static_cast<float>(known));
    window.usual_surprise[i] += rate * (window.surprise[i] - window.usual_surprise[i]);
    for (int frame = 1; frame < window.frames && i < window.frame_cells(); ++frame)
      window.flow[(frame - 1) * window.frame_cells() + i] = window.flow[frame * window.frame_cells() + i];
  }
};

/// Makes the newest image the only one that is known, and not a trusted one. It runs over a frame's maps.
struct ForgetEarlierFrames {
  static constexpr float kSurprise = 0.01F * kDataLevel;  ///< is an error of a tenth of ρ's usual level

  FrameWindow window;
  FrameHistory history;

  TACTUS_PORTABLE void operator()(int i) const {
    const int pixels = window.frame_pixels();
    const Complex newest = window.images[(window.frames - 1) * pixels + i];
    for (int frame = 0; frame < window.frames; ++frame) {
      window.images[(frame - 1) * pixels + i] = window.predictions[frame * pixels + i] = newest;
      window.surprise[frame * pixels + i] = kSurprise;
      if (i < window.frame_cells()) window.flow[frame * window.frame_cells() + i] = {};
    }
    window.usual_surprise[i] = kSurprise;
    for (int slot = 0; slot < FrameHistory::kSlots; ++slot)
      history.images[slot * pixels + i] = {FrameHistory::kEmpty, 0};
  }
};

}  // namespace tactus
