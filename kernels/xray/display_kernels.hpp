// Kernels that turn transmission into greys.
#pragma once

#include <cstdint>

#include "kernels/image/histogram_bins.hpp"
#include "kernels/image/image_expression.hpp"
#include "kernels/xray/field_kernels.hpp"

namespace tactus {

struct DisplayWindow {
  int is_logarithmic;
  float black_octaves;
  float white_octaves;
  float black;  ///< in octaves if the window is logarithmic, else as transmission
  float white;
  float inverse_width;
  float rate;  ///< is the weight of this frame's statistics

  TACTUS_PORTABLE void span(float black_transmission, float white_transmission) {
    black = is_logarithmic ? log2f(black_transmission) : black_transmission;
    white = is_logarithmic ? log2f(white_transmission) : white_transmission;
    inverse_width = 1 / (white - black);
  }

  /// Returns a place in the window, from 0 at black to 1 at white.
  TACTUS_PORTABLE float place_of(float transmission) const {
    const float logarithm = octaves(transmission);
    return (clamped(is_logarithmic ? logarithm : transmission, black, white) - black) * inverse_width;
  }

  TACTUS_PORTABLE float transmission_at(float place) const {
    const float value = black + place / inverse_width;
    return is_logarithmic ? exp2f(value) : value;
  }
};

/// The greys that the input has of its own. They count only while no flat has made its pixels transmissions.
struct FileGreys {
  float black;           ///< is a transmission
  float white;           ///< 0 if unknown
  bool may_be_windowed;  ///< whether the response is to turn linear if the file has more contrast
  float window_black;    ///< is black in the file's own window, as a transmission
  float window_white;    ///< 0 if it names none
  float one_count;       ///< is a transmission
};

/// Moves the window towards the open field's darkest and brightest values. A change of dose, which is the
/// median change of a pixel, is followed at once and all else slowly, so that neither makes the image
/// flicker.
struct FollowLevels {
  using Levels = Axis<0, 768, -16, 16>;                   // in octaves from origin()
  using DoseChanges = Axis<Levels::kEndBin, 255, -3, 3>;  // likewise; no change is the middle of a bin

  OpenField field;
  SampleGrid grid;
  Plane image;
  const FrameState* frame;
  float* last_levels;   ///< has each sample's last level
  float clipped_share;  ///< is cut off at either end
  float least_rate;
  bool is_fixed;  ///< whether only the histogram is wanted
  DisplayWindow* window;
  FileGreys file;
  const float* dark_level = nullptr;  ///< is what FindDarkAnatomy has found, if it was run

  TACTUS_PORTABLE static float origin(const FrameState& frame) { return floorf(octaves(frame.level) + 0.5F); }

  TACTUS_PORTABLE Votes<2> operator()(int sample) const {
    const int x = grid.x_of(sample);
    const int y = grid.y_of(sample);
    const float value = image(x, y);
    const float level = octaves(value);
    const float last_level = last_levels[sample];
    last_levels[sample] = frame->is_void ? last_level : level;
    // Zeros are painted, clipped or noise, and would take the window down as far as it goes.
    if (!field.contains(x, y) || !(value > 0)) return {kNoBin, kNoBin};
    return {Levels::bin(level - origin(*frame)), DoseChanges::bin(level - last_level)};
  }

  TACTUS_PORTABLE void finish(const unsigned* below) const {
    DisplayWindow next = *window;
    next.rate = 0;
    if ((!frame->is_void || frame->is_tentative) && Levels::total(below) > 0) {
      next.rate = larger(least_rate, 1.0F / larger(frame->usable_frames, 1));
      if (!is_fixed) follow(below, next);
    }
    *window = next;
  }

  TACTUS_PORTABLE void follow(const unsigned* below, DisplayWindow& next) const {
    constexpr float kLeastOctaves = 0.25F;
    constexpr float kMostOctaves = 10;
    const auto quantile = [&](float share) { return origin(*frame) + Levels::quantile(below, share); };
    float white = quantile(1 - clipped_share);
    float black = larger(quantile(clipped_share), white - kMostOctaves);
    const float widening = larger(kLeastOctaves - (white - black), 0.0F) / 2;
    black -=
        widening + 0.1F * (white - black);  // wires and vessels are too few pixels to count, but matter most
    white += widening;

    const float dose_change = DoseChanges::quantile(below, 0.5F);
    const float old_black = next.black_octaves + dose_change;
    const float old_white = next.white_octaves + dose_change;
    const float middle = quantile(0.5F);
    const float slack = (old_white - old_black) / 4;
    const bool is_same_scene = middle > old_black - slack && middle < old_white + slack;
    if (!is_same_scene || fabsf(dose_change) > 2.9F) next.rate = 1;  // or beyond what DoseChanges can tell
    next.black_octaves = old_black + next.rate * (black - old_black);
    next.white_octaves = old_white + next.rate * (white - old_white);
    if (file.white > 0 && !frame->has_flat) keep_contrast(below, white, next);
    next.span(exp2f(next.black_octaves), exp2f(next.white_octaves));
  }

  /// A window within the file's own, with the file's response, can only add contrast. A logarithm takes it
  /// from the brighter greys: raw frames have few of those but the open beam, and windowed ones many.
  TACTUS_PORTABLE void keep_contrast(const unsigned* below, float brightest_octaves,
                                     DisplayWindow& next) const {
    const auto share_below = [&](float level) { return Levels::share_below(below, level - origin(*frame)); };
    // A window that misses most of the anatomy was made for another dose, or for no image at all.
    const float shown = share_below(octaves(file.window_white)) - share_below(octaves(file.window_black));
    const bool has_window = file.window_white > 0 &&
                            shown > 0.5F * share_below(brightest_octaves + octaves(0.8F)) && shown > 0.05F;
    const float file_black = has_window ? larger(file.window_black, file.black) : file.black;
    const float file_white = has_window ? smaller(file.window_white, file.white) : file.white;
    const float black = larger(next.black_octaves, octaves(file_black));
    const float white = smaller(next.white_octaves, octaves(file_white));
    if (white - black > 0.1F) {
      next.black_octaves = black;
      next.white_octaves = white;
    }
    if (!file.may_be_windowed) return;
    const float anatomy = share_below(smaller(brightest_octaves + octaves(0.8F), next.white_octaves));
    const auto gain = [&](float from, float to) {
      const float low = origin(*frame) + Levels::quantile(below, from * anatomy);
      const float high = larger(origin(*frame) + Levels::quantile(below, to * anatomy), low + 0.01F);
      return (high - low) / (next.white_octaves - next.black_octaves) * (file_white - file_black) /
             (exp2f(high) - exp2f(low));
    };
    // Within a scene the way back is longer, so that the response does not flicker.
    const float least_gain = next.is_logarithmic || next.rate == 1 ? 1.15F : 2;
    const float most_hidden = next.is_logarithmic && next.rate < 1 ? 0.1F : 0.15F;
    next.is_logarithmic = smaller(gain(0.1F, 0.9F), gain(0.5F, 0.75F)) > least_gain ||
                          share_hidden_if_linear(below, next) > most_hidden * anatomy;
  }

  /// Returns the share of the field that is anatomy in the darkest tenth of a linear window. A background
  /// does not count: it is even, or has so few counts that their noise spans octaves.
  TACTUS_PORTABLE float share_hidden_if_linear(const unsigned* below, const DisplayWindow& next) const {
    constexpr float kFewestCounts = 12;
    constexpr float kEvenOctaves = 0.6F;
    const float start = Levels::share_below(below, next.black_octaves - origin(*frame));
    // A narrow window's darkest tenth is not dark in the file.
    const float end = smaller(0.1F + 0.9F * exp2f(next.black_octaves - next.white_octaves), 0.16F);
    const float hidden =
        Levels::share_below(below, next.white_octaves + octaves(end) - origin(*frame)) - start;
    if (!(hidden > 0)) return 0;
    const auto level = [&](float share) {
      return origin(*frame) + Levels::quantile(below, start + share * hidden);
    };
    const bool is_uneven =
        level(0.9F) - level(0.1F) > kEvenOctaves || (dark_level != nullptr && *dark_level > 0);
    return is_uneven && level(0.5F) > octaves(kFewestCounts * file.one_count) ? hidden : 0;
  }
};

inline constexpr int kEqualizerKnots = 257;
/// A table from places in the window to greys.
inline constexpr int kGreySteps = 16384;

/// The nearest one, for a place from 0 to 1.
TACTUS_PORTABLE int grey_step(float place) {
  const float steps_from_first_edge = place * (kGreySteps - 1) + 0.5F;
  return static_cast<int>(steps_from_first_edge);
}

/// Moves the knots of a curve through the window towards the histogram's cumulative distribution.
struct FollowDistribution {
  const Histogram* histogram;
  const FrameState* frame;
  const DisplayWindow* window;
  float strength;
  float* knots;

  TACTUS_PORTABLE void operator()(int knot) const {
    if (window->rate == 0) return;
    const auto share_below = [&](float place) {
      return FollowLevels::Levels::share_below(
          histogram->below, octaves(window->transmission_at(place)) - FollowLevels::origin(*frame));
    };
    const float place = knot / (kEqualizerKnots - 1.0F);
    const float shown = share_below(1) - share_below(0);
    const float equalized = shown > 0 ? (share_below(place) - share_below(0)) / shown : place;
    knots[knot] += window->rate * (place + strength * (equalized - place) - knots[knot]);
  }
};

/// Puts the equalizer in front of a table of greys.
struct EqualizeGreys {
  const float* knots;
  const int* greys;
  int* equalized;

  TACTUS_PORTABLE void operator()(int step) const {
    const float position = step * ((kEqualizerKnots - 1.0F) / (kGreySteps - 1));
    const int knot = smaller(static_cast<int>(position), kEqualizerKnots - 2);
    const float place = knots[knot] + (position - knot) * (knots[knot + 1] - knots[knot]);
    equalized[step] = greys[grey_step(clamped(place, 0.0F, 1.0F))];
  }
};

struct StoreGrey {
  const DisplayWindow* window;
  const int* greys;  ///< 32 bits each, which is what a CPU can gather
  std::uint16_t* pixels;
  int width;

  TACTUS_PORTABLE void operator()(int x, int y, float transmission) const {
    const int step = grey_step(window->place_of(transmission));
    pixels[y * width + x] = static_cast<std::uint16_t>(greys[step]);
  }
};

/// −ln(transmission), for a transmission of at least 10⁻⁶.
struct StoreAttenuation {
  StorePixel store;

  TACTUS_PORTABLE void operator()(int x, int y, float transmission) const {
    store(x, y, -0.69314718F * octaves(larger(transmission, 1e-6F)));
  }
};

}  // namespace tactus
