// Compression of the dynamic range: detail gains contrast at the cost of the large-scale brightness.
//
// A pixel at the place p of the window is shown at
//
//   tone(p) + (gain − tone′(p)) · Σ over scales of weight · blur[detail(p − the places around it)]
//
// These are unnormalized bilateral filters (Aubry, Paris, Hasinoff, Kautz and Durand, ACM TOG 33, 2014). They
// are evaluated on a coarse grid for a few values of p, and each pixel interpolates the result (Chen, Paris
// and Durand, ACM TOG 26, 2007). tools/selftest/compression_cases.cpp tests them against direct sums.
#pragma once

#include "kernels/xray/display_kernels.hpp"

namespace tactus {

/// How much contrast the detail gains. Quantum noise is strongest at black, so the gain may be less there.
struct DetailGain {
  float most;
  float at_black;       ///< is what the noise allows, and may be less than 1 or more than `most`
  float noise_slope;    ///< is 0 if the noise is the same at all places
  float overshoot;      ///< is the most that an enhancement of 1 may brighten, as a share of the window
  float noise_octaves;  ///< the logarithm of the noise at black, as a share of the window
  float edge;           ///< a surrounding that is brighter by this share of the window has no effect
  int frames;           ///< counts those that the noise was measured in

  /// Returns how many times less noise there is than at black. The parabola stands for an exponential.
  TACTUS_PORTABLE static float noise_ratio(float slope, float place) { return squared(1 + slope * place); }
  TACTUS_PORTABLE float at(float place) const {
    return clamped(at_black * noise_ratio(noise_slope, place), 1.0F, most);
  }
};

/// For each cell of the image, a curve from places in the window to the places that are shown.
struct ToneGrid {
  static constexpr int kSide = 64;
  static constexpr int kKnots = 32;
  static constexpr int kSize = kSide * kKnots * kSide;

  Extent cells;  ///< at least 2 and at most kSide along each axis
  float columns_per_px;
  float rows_per_px;
  float* values;

  TACTUS_PORTABLE static int index(int column, int row, int knot) {
    return (row * kKnots + knot) * kSide + column;
  }

  TACTUS_PORTABLE float operator()(int x, int y, float place) const {
    const float u = clamped((x + 0.5F) * columns_per_px - 0.5F, 0.0F, cells.width - 1.0F);
    const float v = clamped((y + 0.5F) * rows_per_px - 0.5F, 0.0F, cells.height - 1.0F);
    const float w = place * (kKnots - 1);
    const int column = smaller(static_cast<int>(u), cells.width - 2);
    const int row = smaller(static_cast<int>(v), cells.height - 2);
    const int knot = smaller(static_cast<int>(w), kKnots - 2);
    const int first = index(column, row, knot);
    return mix(bilinear(first, u - column, v - row), bilinear(first + index(0, 0, 1), u - column, v - row),
               w - knot);
  }

 private:
  TACTUS_PORTABLE static float mix(float low, float high, float share) { return low + share * (high - low); }
  TACTUS_PORTABLE float bilinear(int first, float right, float down) const {
    const int below = first + index(0, 1, 0);
    return mix(mix(values[first], values[first + 1], right), mix(values[below], values[below + 1], right),
               down);
  }
};

/// Each quarter of a cell has a sample, which is the four corners of a small square. The samples are
/// staggered, since a straight wire or a grid's lines would otherwise meet a whole row of them at once.
struct ToneSamples {
  static constexpr int kQuarters = 4;
  static constexpr int kSize = kQuarters * ToneGrid::kSide * ToneGrid::kSide;

  Extent image;
  Extent cells;
  float* places;

  TACTUS_PORTABLE static int index(int column, int row, int quarter) {
    return (quarter * ToneGrid::kSide + row) * ToneGrid::kSide + column;
  }

  TACTUS_PORTABLE int count() const { return kQuarters * cells.area(); }
  TACTUS_PORTABLE int column_of(int sample) const { return sample % (2 * cells.width); }
  TACTUS_PORTABLE int row_of(int sample) const { return sample / (2 * cells.width); }

  TACTUS_PORTABLE int pixel_of(int sample, int corner) const {
    const int x = along(image.width, cells.width, column_of(sample), row_of(sample), corner % 2);
    return along(image.height, cells.height, row_of(sample), column_of(sample), corner / 2) * image.width + x;
  }

  TACTUS_PORTABLE float& place_of(int sample) const {
    const int column = column_of(sample);
    const int row = row_of(sample);
    return places[index(column / 2, row / 2, row % 2 * 2 + column % 2)];
  }

 private:
  TACTUS_PORTABLE static int along(int pixels, int cell_count, int half_cell, int line, int side) {
    constexpr int kSteps = 64;
    constexpr int kGoldenStep = 39;
    // Nearer pixels share the noise that a filter has left.
    const int distance = smaller(3, pixels - 1);
    const int position = half_cell * kSteps + line * kGoldenStep % kSteps;
    return position * (pixels - distance) / (2 * cell_count * kSteps) + side * distance;
  }
};

/// Finds the samples' places in the window, and sets the gain by the window's width and the samples' noise.
struct MeasureDetail {
  /// The gain raises the noise's standard deviation at most to this share of the greys.
  static constexpr float kMostNoise = 0.012F;
  static constexpr float kMostGain = 4;

  ToneSamples samples;
  const float* image;
  const DisplayWindow* window;
  const FrameState* frame;
  float given_gain;  ///< 0 chooses it
  DetailGain* gain;

  TACTUS_PORTABLE Sums<2> operator()(int sample) const {
    float corners[4];
    TACTUS_UNROLL
    for (int corner = 0; corner < 4; ++corner) corners[corner] = image[samples.pixel_of(sample, corner)];
    const float mean = (corners[0] + corners[1] + corners[2] + corners[3]) / 4;
    const float place = samples.place_of(sample) = window->place_of(mean);

    const float difference = fabsf(corners[0] - corners[1] - corners[2] + corners[3]) / 2;
    const float noise = difference * window->inverse_width / (window->is_logarithmic ? kLn2 * mean : 1);
    // What is clipped or painted tells nothing. The dark parts count most, since the bright ones have
    // texture.
    if (!(place > 0 && place < 1 && noise > 1e-6F)) return {};
    const float weight = squared(squared(squared(1 - place)) * (1 - place));
    const float at_black = noise * DetailGain::noise_ratio(noise_slope(), place);
    return {weight, weight * octaves(at_black)};
  }

  TACTUS_PORTABLE void finish(const Sums<2>& sums) const {
    constexpr float kMeanOctavesOfNormal = -0.916F;
    constexpr float kLeastRate = 0.125F;
    constexpr float kEdgeOctaves = 2.3F;
    constexpr float kMostEdge = 0.26F;
    DetailGain next = *gain;
    if (!frame->is_void) ++next.frames;
    const float rate = frame->is_void && next.frames > 0
                           ? 0
                           : larger(larger(kLeastRate, window->rate), 1.0F / larger(next.frames, 1));
    const float measured = sums.value[0] > 0 ? sums.value[1] / sums.value[0] - kMeanOctavesOfNormal : -16;
    next.noise_octaves += rate * (measured - next.noise_octaves);
    next.noise_slope = noise_slope();
    next.at_black = kMostNoise * exp2f(-next.noise_octaves);
    next.most = given_gain > 0 ? given_gain : clamped(powf(width_octaves() / 2, 0.75F), 1.0F, kMostGain);
    next.overshoot = 0.05F / larger(next.most - 1, 1e-3F);
    next.edge = kEdgeOctaves / larger(width_octaves(), kEdgeOctaves / kMostEdge);
    *gain = next;
  }

 private:
  static constexpr float kLn2 = 0.69314718F;

  /// A linear window has none, since it shows a file that is processed already.
  TACTUS_PORTABLE float width_octaves() const {
    return window->is_logarithmic ? window->white - window->black : 0;
  }
  TACTUS_PORTABLE float noise_slope() const { return kLn2 / 4 * width_octaves(); }
};

/// A team fills one knot of all cells, from a pyramid of the detail that a pixel at the knot's place would
/// be.
struct FillToneGrid {
  static constexpr int kSide = ToneGrid::kSide;

  struct Scratch {
    float cells[kSide * kSide];
    float fine[kSide * kSide / 4];
    float middle[kSide * kSide / 16];
    float coarse[kSide * kSide / 64];
  };

  const float* sample_places;
  const DetailGain* gain;
  ToneGrid grid;

  template <class Team>
  TACTUS_PORTABLE void operator()(const Team& team, Scratch& scratch, int knot) const {
    const DetailGain gains = *gain;
    const float place = knot / (ToneGrid::kKnots - 1.0F);
    const float base = tone(gains, place);
    const float slope = (tone(gains, place + 0.01F) - tone(gains, place - 0.01F)) / 0.02F;
    const float extra_gain = larger(gains.at(place) - slope, 0.0F);
    // Detail fades towards an edge so slowly that the curves keep rising. A steeper fall would reverse edges.
    const float fading = 0.45F / larger(gains.most - 0.85F, 0.9F);

    const Level<kSide> cells{scratch.cells, grid.cells};
    const Level<kSide / 2> fine{scratch.fine, halved(cells.size)};
    const Level<kSide / 4> middle{scratch.middle, halved(fine.size)};
    const Level<kSide / 8> coarse{scratch.coarse, halved(middle.size)};
    team.each(kSide * cells.size.height, [&, samples = sample_places](int cell) {
      float sum = 0;
      TACTUS_UNROLL
      for (int quarter = 0; quarter < ToneSamples::kQuarters; ++quarter)
        sum += detail(place, samples[ToneSamples::index(cell, 0, quarter)], gains.edge, fading);
      scratch.cells[cell] = sum / ToneSamples::kQuarters;
    });
    fine.each(team, [&](int x, int y) { fine.at(x, y) = cells.reduced(x, y); });
    middle.each(team, [&](int x, int y) { middle.at(x, y) = fine.reduced(x, y); });
    coarse.each(team, [&](int x, int y) { coarse.at(x, y) = 0.2F * middle.reduced(x, y); });
    middle.each(team,
                [&](int x, int y) { middle.at(x, y) = 0.3F * middle.at(x, y) + coarse.expanded(x, y); });
    fine.each(team, [&](int x, int y) { fine.at(x, y) = 0.5F * fine.at(x, y) + middle.expanded(x, y); });
    cells.each(team, [&](int x, int y) {
      const float change = extra_gain * fine.expanded(x, y);
      // Detail approaches black and white without being clipped.
      const float room = change < 0 ? base : 1 - base;
      grid.values[ToneGrid::index(x, y, knot)] =
          base + change * room / sqrtf(squared(room) + squared(change) + 1e-12F);
    });
  }

 private:
  /// A level of the pyramid, whose border repeats outwards.
  template <int Pitch>
  struct Level {
    float* values;
    Extent size;

    TACTUS_PORTABLE float& at(int x, int y) const { return values[y * Pitch + x]; }
    TACTUS_PORTABLE float nearest(int x, int y) const {
      return at(clamped(x, 0, size.width - 1), clamped(y, 0, size.height - 1));
    }

    template <class Team, class Work>
    TACTUS_PORTABLE void each(const Team& team, const Work& work) const {
      team.each(Pitch * size.height, [&](int index) {
        if (index % Pitch < size.width) work(index % Pitch, index / Pitch);
      });
    }

    /// Returns a value of the next coarser level.
    TACTUS_PORTABLE float reduced(int x, int y) const {
      const auto row = [&](int v) TACTUS_INLINE_LAMBDA {
        return nearest(2 * x - 1, v) + 3 * (nearest(2 * x, v) + nearest(2 * x + 1, v)) +
               nearest(2 * x + 2, v);
      };
      return (row(2 * y - 1) + 3 * (row(2 * y) + row(2 * y + 1)) + row(2 * y + 2)) * (1.0F / 64);
    }

    /// Returns a value of the next finer level.
    TACTUS_PORTABLE float expanded(int x, int y) const {
      const auto row = [&](int v) TACTUS_INLINE_LAMBDA {
        return 3 * nearest(x / 2, v) + nearest(x / 2 + x % 2 * 2 - 1, v);
      };
      return (3 * row(y / 2) + row(y / 2 + y % 2 * 2 - 1)) * (1.0F / 16);
    }
  };

  TACTUS_PORTABLE static Extent halved(Extent size) { return {(size.width + 1) / 2, (size.height + 1) / 2}; }

  /// Moves the dark and the bright parts inwards, to make room for their detail. Black and white stay.
  TACTUS_PORTABLE static float tone(const DetailGain& gains, float place) {
    const auto from_end = [](float distance) { return (1 - distance) * (1 - expf(-distance / 0.08F)); };
    return place + 0.06F * (gains.at(0.05F) - 1) * from_end(place) -
           0.03F * (gains.at(0.95F) - 1) * from_end(1 - place);
  }

  /// Samples at the window's ends are the collimator, metal or the open beam, which must not cast halos.
  /// Darker samples become an edge sooner: wires and vessels are dark, and should not brighten what is
  /// around.
  TACTUS_PORTABLE static float detail(float place, float sample, float edge, float fading) {
    const float difference = place - sample;
    return clamped(difference, -fading * larger(edge + difference, 0.0F),
                   fading * larger(0.6F * edge - difference, 0.0F)) *
           smaller(25 * smaller(sample, 1 - sample), 1.0F);
  }
};

/// Edge enhancement is the finest scale. What it has added gets the gain too, but only up to a limit, since
/// its overshoot would draw a line around metal. Wires are dark and rims are bright, so brightening counts
/// half.
struct StoreCompressedGrey {
  StoreGrey store;
  ToneGrid grid;
  const DetailGain* gain;
  Plane unenhanced;
  float enhancement;

  TACTUS_PORTABLE void operator()(int x, int y, float transmission) const {
    const float place = store.window->place_of(unenhanced(x, y));
    const float compressed = grid(x, y, place);
    const float limit = enhancement * gain->overshoot;
    // Near white there is less room. At a gain of 1, neither limit is ever reached.
    const float brighter = limit * smaller(6 * (1 - compressed), 1.0F);
    const float added = store.window->place_of(transmission) - place;
    const float edge = added + (gain->at(place) - 1) * smaller(added, 0.5F * added);
    const float shown = compressed + clamped(edge, -2 * limit, brighter);
    // If the float were clamped instead, GCC would not vectorize the look-up.
    const int step = clamped(grey_step(shown), 0, kGreySteps - 1);
    store.pixels[y * store.width + x] = static_cast<std::uint16_t>(store.greys[step]);
  }
};

}  // namespace tactus
