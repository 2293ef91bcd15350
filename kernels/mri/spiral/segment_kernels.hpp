// Portable kernels that prepare a frame's time segments.
#pragma once

#include "kernels/mri/sample_kernels.hpp"

namespace tactus {

/// A field map on the device. Its square cells begin at the image's first pixel.
struct DeviceFieldMap {
  const float* values;
  Extent cells;
  int cell_pixels;
  float hertz_per_value;

  /// Interpolates linearly between the cells' centres.
  TACTUS_PORTABLE float hertz_at(int x, int y) const {
    const auto place = [&](int pixel, int count) {
      return fminf(fmaxf((pixel + 0.5F) / cell_pixels - 0.5F, 0), count - 1.0F);
    };
    const float u = place(x, cells.width);
    const float v = place(y, cells.height);
    const int column = static_cast<int>(u);
    const int row = static_cast<int>(v);
    const auto along_row = [&](const float* left) {
      return left[0] + (u - column) * (left[u > column ? 1 : 0] - left[0]);
    };
    const float* corner = values + row * cells.width + column;
    const float upper = along_row(corner);
    return hertz_per_value * (upper + (v - row) * (along_row(corner + (v > row ? cells.width : 0)) - upper));
  }
};

/// Computes TimeSegments::phasors. It runs over {matrix.width, matrix.height · segments}.
struct SegmentPhasors {
  DeviceFieldMap field;
  float range_hz;  ///< the segments hold from minus this to plus this, so the map is clipped to that
  Extent matrix;
  const float* times_s;
  Complex* phasors;
  float centre_hz = 0;  ///< has been taken out of the samples

  TACTUS_PORTABLE void operator()(int x, int line) const {
    const float hertz =
        fminf(fmaxf(field.hertz_at(x, line % matrix.height) - centre_hz, -range_hz), range_hz);
    phasors[line * matrix.width + x] = phasor(-hertz * times_s[line / matrix.height]);
  }
};

/// Multiplies each readout by the same wave. It runs over {samples_per_readout, readouts · coils}.
struct DemodulateReadouts {
  DeviceKspace input;
  const Complex* wave;
  Complex* demodulated;

  TACTUS_PORTABLE void operator()(int sample, int line) const {
    const int index = line * input.samples_per_readout + sample;
    demodulated[index] = input.data[index] * wave[sample];
  }
};

}  // namespace tactus
