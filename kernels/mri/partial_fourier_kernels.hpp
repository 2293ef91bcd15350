// Portable kernels that complete partial Fourier data. They run over {width, height · images} of periodic
// grids, whose spectra have k = 0 at cell 0.
#pragma once

#include "kernels/complex.hpp"
#include "kernels/extent.hpp"

namespace tactus {

/// The frequencies from `lowest` to `highest` along one axis of a spectrum, in cells.
struct MeasuredBand {
  int lowest;
  int highest;

  TACTUS_PORTABLE bool contains(int frequency) const { return frequency >= lowest && frequency <= highest; }

  /// The window is half a cosine over the part that is measured on both sides.
  TACTUS_PORTABLE float symmetric_window(int frequency) const {
    const int reach = (-lowest < highest ? -lowest : highest) + 1;
    if (frequency <= -reach || frequency >= reach) return 0;
    return phasor(0.25F * static_cast<float>(frequency) / static_cast<float>(reach)).re;
  }
};

struct MeasuredSpectrum {
  Extent grid;
  MeasuredBand along_x;
  MeasuredBand along_y;

  TACTUS_PORTABLE int frequency_x(int x) const { return 2 * x < grid.width ? x : x - grid.width; }
  TACTUS_PORTABLE int frequency_y(int row) const {
    const int y = row % grid.height;
    return 2 * y < grid.height ? y : y - grid.height;
  }
  /// Whether only its mirror image has been measured.
  TACTUS_PORTABLE bool is_missing(int x, int row) const {
    const int u = frequency_x(x);
    const int v = frequency_y(row);
    return !(along_x.contains(u) && along_y.contains(v)) && along_x.contains(-u) && along_y.contains(-v);
  }
};

/// Gives the spectrum with zeros where it is missing, and its symmetric centre.
struct SplitSpectrum {
  MeasuredSpectrum measured;
  const Complex* spectrum;
  Complex* zero_filled;
  Complex* centre;

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const int i = row * measured.grid.width + x;
    zero_filled[i] = measured.is_missing(x, row) ? Complex{} : spectrum[i];
    centre[i] = spectrum[i] * (measured.along_x.symmetric_window(measured.frequency_x(x)) *
                               measured.along_y.symmetric_window(measured.frequency_y(row)));
  }
};

/// Keeps the part of each pixel that is in phase with the smooth image, times `gain`.
struct ProjectOnPhase {
  const Complex* smooth;
  float gain;
  Complex* image;

  TACTUS_PORTABLE void operator()(int i) const {
    const Complex phase = direction_of(smooth[i]);
    image[i] = phase * (gain * real_dot(phase, image[i]));
  }
};

/// Takes the missing frequencies from `estimate`, and all others from `spectrum`.
struct MergeSpectra {
  MeasuredSpectrum measured;
  const Complex* spectrum;
  const Complex* estimate;
  float scale;
  Complex* merged;  ///< may be either of them

  TACTUS_PORTABLE void operator()(int x, int row) const {
    const int i = row * measured.grid.width + x;
    merged[i] = (measured.is_missing(x, row) ? estimate[i] : spectrum[i]) * scale;
  }
};

}  // namespace tactus
