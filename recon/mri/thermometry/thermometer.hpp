// Temperature by the proton resonance shift, for one series in one plane; see docs/methods/thermometry.md.
// Tested by tests/protocols/stages/test_thermometry.py.
#pragma once

#include "kernels/buffer.hpp"
#include "kernels/mri/thermometry/temperature_kernels.hpp"

namespace tactus::thermometry {

struct ThermometerOptions {
  float echo_time_s;
  float hz_per_kelvin;  ///< is negative if heating lowers the phase
  int baseline_frames;
  float body_celsius;
  float least_signal;  ///< is a share of the baseline's level
  HeatedRegion heated_region = {};
};

class Thermometer {
 public:
  Thermometer(Stream& stream, Extent matrix, int coils, const ThermometerOptions& options);

  /// Queues the measurement of a frame. `time` is on the device.
  void run(const CoilFrame& frame, const FrameTime* time);

  /// Queues what makes the next frame the first one.
  void start_over();

  TemperatureImages images() const {
    return {kelvin_.data(), uncertainty_kelvin_.data(), dose_minutes_.data()};
  }
  float rad_per_kelvin() const { return kTurnRad * options_.hz_per_kelvin * options_.echo_time_s; }
  const HottestPlace* hottest_place() const { return hottest_place_.data(); }
  /// Waits for the device.
  SeriesState state() const { return download(stream_, state_).front(); }

 private:
  Stream& stream_;
  ThermometerOptions options_;
  CellGrid grid_;
  Buffer<SeriesState> state_;
  Buffer<Complex> baseline_;
  Buffer<float> phases_rad_;
  Buffer<PixelHistory> histories_;
  Buffer<Comparison> comparisons_;
  Buffer<Cell> cells_;
  Buffer<DriftFit> drift_fits_;
  Buffer<LinearPhase> drift_step_;
  Buffer<float> rad_in_time_;
  Buffer<float> turns_;
  Buffer<float> kelvin_;
  Buffer<float> uncertainty_kelvin_;
  Buffer<float> dose_minutes_;
  Buffer<Extreme> extremes_;
  Buffer<HottestPlace> hottest_place_;
};

/// Queues the setting of a time on the device.
void set_frame_time(Stream& stream, FrameTime time, FrameTime* on_device);

}  // namespace tactus::thermometry
