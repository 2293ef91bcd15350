#pragma once

#include <vector>

#include "kernels/extent.hpp"
#include "kernels/math/pixel_math.hpp"

namespace tactus {

/// The transmission of the anatomy's bright parts, which are neither the collimator nor the open beam.
struct AnatomyLevels {
  bool has_plateau;  ///< whether the frame's bright parts are as even as the open beam
  float usual;
  float beside_plateau;  ///< applies if the plateau is the open beam, and all that is dark is anatomy
};

/// What the histogram of a frame's samples shows.
struct FrameSurvey {
  float peak;       ///< is a transmission
  float middle;     ///< halfway from the darkest parts to the peak
  float noise;      ///< a pixel's standard deviation, likewise
  bool is_uniform;  ///< clipped, or all of one count
  bool is_even;     ///< nearly all within 12% of one count
  bool is_near_full_scale;
  float median;
  float quantum;  ///< the noise's variance at a transmission of 1; 0 if nothing is exposed
  AnatomyLevels anatomy;
};

/// Where the C-arm looks from. What is unknown is NaN.
struct CarmView {
  float primary_deg;
  float secondary_deg;
  float source_to_detector_mm;
  float source_to_isocentre_mm;

  /// It allows for the sensors' jitter. What is unknown never differs.
  TACTUS_PORTABLE bool is_like(const CarmView& other) const {
    constexpr float kJitterDeg = 0.25F;
    constexpr float kJitterMm = 2;
    const float turn_deg = primary_deg - other.primary_deg;
    return !(fabsf(turn_deg - 360 * rintf(turn_deg / 360)) > kJitterDeg ||
             fabsf(secondary_deg - other.secondary_deg) > kJitterDeg ||
             fabsf(source_to_detector_mm - other.source_to_detector_mm) > kJitterMm ||
             fabsf(source_to_isocentre_mm - other.source_to_isocentre_mm) > kJitterMm);
  }
};

/// What is known of the current X-ray frame as a whole. It stays on the device.
struct FrameState {
  FrameSurvey survey;
  int has_signal;    ///< neither blank nor saturated
  int is_mask;       ///< a frame out of turn, for the mask alone
  int is_void;       ///< has no signal, or is a mask: nothing that follows the run may learn from it
  int is_held;       ///< void, and the last image stays in its place
  int is_tentative;  ///< void, but perhaps exposed, and there is no other image: the window follows it
  int usable_frames;
  int void_frames;
  int held_frames;
  int glaring_frames;  ///< in a row
  int reference;       ///< which of the two frames of SurveySamples is the earlier
  int follows_blank;   ///< whether that one was blank
  int steady_frames;   ///< blank ones since, which have not faded
  float drift;         ///< is the offset's drift, in counts

  // These describe the last frame with a signal.
  int has_flat;
  int has_plateau;         ///< whether its bright parts are as even as the open beam
  int has_dark_detail;     ///< whether its dark parts show anatomy
  float detail;            ///< is 0 for noise, and at most 1
  float contrast;          ///< is that detail's contrast, as a share of its level
  float level;             ///< the transmission of the anatomy's bright parts
  float usual_peak;        ///< at most doubles from frame to frame
  float measured_quantum;  ///< the noise's variance at a transmission of 1
  float fixed_share;       ///< is the part of that which is texture or a pattern, and recurs in each frame
  float quantum;           ///< is the measured variance, or the one that the user has given
  float noise_floor;       ///< the transmission whose quantum noise stands for the electronics' noise

  CarmView view;          ///< is all zeros until a frame has stated one
  CarmView settled_view;  ///< is that of the last change, so that a slow turn adds up
  int has_view;           ///< whether a usable frame has stated one
  int view_changed;       ///< whether this frame is usable, and its view unlike the settled one
  int view_changes;

  TACTUS_PORTABLE void follow_view() {
    const bool is_usable = is_void == 0 && view.source_to_detector_mm != 0;
    view_changed = is_usable && has_view != 0 && !view.is_like(settled_view);
    if (is_usable && (view_changed != 0 || has_view == 0)) settled_view = view;
    if (is_usable) has_view = 1;
    view_changes += view_changed;
  }

  TACTUS_PORTABLE void take_level(const AnatomyLevels& levels) {
    has_plateau = levels.has_plateau;
    level = has_plateau && has_dark_detail ? levels.beside_plateau : levels.usual;
    noise_floor = 0.02F * level;
  }
};

/// Quantum noise, as it is after the stages so far.
struct NoiseModel {
  const FrameState* frame;
  float scale;

  TACTUS_PORTABLE float variance(float transmission) const {
    return frame->quantum * scale * (larger(transmission, 0.0F) + frame->noise_floor);
  }
};

/// Points spread evenly over an image, each in the middle of its cell.
struct SampleGrid {
  Extent image;
  Extent cells;
  float cell_width;
  float cell_height;

  /// Cells of at least a pixel, and at most `side` by `side` of them.
  static SampleGrid over(Extent image, int side) {
    const Extent cells{smaller(image.width, side), smaller(image.height, side)};
    return {image, cells, 1.0F * image.width / cells.width, 1.0F * image.height / cells.height};
  }

  TACTUS_PORTABLE int count() const { return cells.area(); }
  TACTUS_PORTABLE int x(int column) const { return static_cast<int>((column + 0.5F) * cell_width); }
  TACTUS_PORTABLE int y(int row) const { return static_cast<int>((row + 0.5F) * cell_height); }
  TACTUS_PORTABLE int column_at(int x) const { return static_cast<int>((x + 0.5F) * (1 / cell_width)); }
  TACTUS_PORTABLE int row_at(int y) const { return static_cast<int>((y + 0.5F) * (1 / cell_height)); }
  TACTUS_PORTABLE int x_of(int sample) const { return x(sample % cells.width); }
  TACTUS_PORTABLE int y_of(int sample) const { return y(sample / cells.width); }

  /// Adds the indices of its pixels.
  void list_pixels(std::vector<int>& pixels) const {
    for (int sample = 0; sample < count(); ++sample)
      pixels.push_back(y_of(sample) * image.width + x_of(sample));
  }
};

}  // namespace tactus
