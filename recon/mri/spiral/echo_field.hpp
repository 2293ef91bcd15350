// A field map that follows the images of two echoes. See docs/methods/spirals.md.
#pragma once

#include <vector>

#include "kernels/buffer.hpp"
#include "kernels/mri/spiral/echo_field_kernels.hpp"
#include "kernels/mri/spiral/segment_kernels.hpp"

namespace tactus::mri {

struct FieldSample {
  float hertz;
  float signal;
};

class EchoField {
 public:
  EchoField(Stream& stream, Extent matrix);

  void take_first_echo(const Complex* image) const;
  /// Renews the map.
  void take_second_echo(const Complex* image) const;

  /// Makes the next map that of its two images alone.
  void forget_echoes() const;
  /// The phases leave whole turns open. The map takes those that bring its mean nearest to `turns`, and then
  /// follows the field's drift. It waits for the device.
  void expect_mean(double turns) const;

  /// The map is 0 until both echoes have been seen. The second comes `spacing_s` after the first.
  DeviceFieldMap on_device(double spacing_s) const;
  /// Waits for the device, and returns the map's cells as frequencies with their signal.
  std::vector<FieldSample> samples(double spacing_s) const;

 private:
  /// A field is smooth, so it needs no more cells along a side.
  static constexpr int kMostCells = 64;

  Extent cells() const { return {side_, side_}; }
  void refine_unwrapping() const;
  void complete(float follow_rate) const;

  Stream& stream_;
  Extent matrix_;
  int cell_pixels_;
  int side_;
  Buffer<Complex> first_echo_;
  Buffer<Complex> pooled_;
  Buffer<Complex> products_;
  Buffer<EchoFieldState> state_;
  Buffer<float> cosines_;  ///< [cell][mode]
  Buffer<float> inverse_cosines_;
  Buffer<float> inverse_laplacian_;
  Buffer<float> work_;  ///< has room for two grids
  Buffer<float> unwrapped_;
  Buffer<float> turns_;
};

}  // namespace tactus::mri
