#pragma once

#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/xray/noise/spectrum_kernels.hpp"

namespace tactus::xray {

/// Keeps the spectrum of an image's noise on the device. It is white until it has been measured.
class NoiseMeter {
 public:
  NoiseMeter(Stream& stream, Extent matrix, NoiseModel noise);

  /// See BinCosines and MeasureSpectrum.
  void measure(Plane image, Plane change = {}, const int* has_change = nullptr,
               const int* is_repeat = nullptr) const;
  /// Returns the indices of the pixels that are read.
  std::vector<int> samples() const;
  const NoiseSpectrum* spectrum() const { return spectrum_.data(); }

 private:
  Stream& stream_;
  Extent matrix_;
  NoiseModel noise_;
  SampleGrid corners_{};
  Buffer<NoiseSpectrum> spectrum_;
  Buffer<int> bins_;
  Buffer<Histogram> histogram_;
};

}  // namespace tactus::xray
