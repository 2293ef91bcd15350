#pragma once

#include <optional>

#include "kernels/xray/noise/average_kernels.hpp"
#include "recon/xray/motion/motion_field.hpp"
#include "recon/xray/noise/noise_meter.hpp"

namespace tactus::xray {

struct AverageOptions {
  float frames;                        ///< what stands still gets the noise of a mean of so many
  std::optional<float> motion_sigmas;  ///< unset ignores both motion and change
};

/// The motion-compensated average of kernels/xray/noise/average_kernels.hpp. The steps are to be run in their
/// order here. Each takes the rows that it is to compute, so that devices can share a frame.
class MovingAverage {
 public:
  static constexpr int kChangeReach = Binomial::kReachY + DetectChange::kReachY;
  static constexpr int kDoubtReach = DoubtAverage::kReachY + Binomial::kReachY;

  MovingAverage(Stream& stream, Plane image, Extent matrix, NoiseModel noise);

  void set_options(const AverageOptions& options) { options_ = options; }

  /// Takes rows of the motion field's finest level.
  void bin(Range binned_rows) const;
  void find_motion() const;
  void predict(Range rows) const;
  void measure_noise() const;
  void detect(Range rows) const;
  void update(Range rows) const;

  const MotionField& motion() const { return motion_; }
  const NoiseMeter& meter() const { return meter_; }
  const AverageState* state() const { return state_.data(); }
  Plane average() const { return plane(kAverage); }
  Plane variances() const { return plane(kVariances); }
  Plane changes() const { return plane(kChanges); }
  Plane significances() const { return plane(kSignificances); }
  /// Is the average, or the frame itself if that is void.
  Plane shown() const { return plane(kShown); }

 private:
  enum Planes : int {
    kAverage,
    kVariances,
    kPredicted,
    kPredictedVariances,
    kChanges,
    kSignificances,
    kShown,
    kCount
  };

  float* pixels(Planes which) const {
    return planes_.data() + static_cast<std::size_t>(which) * matrix_.area();
  }
  Plane plane(Planes which) const { return {pixels(which), matrix_.width}; }
  MotionGrid field() const;

  Stream& stream_;
  Plane image_;
  Extent matrix_;
  NoiseModel noise_;
  AverageOptions options_{};
  NoiseMeter meter_;
  MotionField motion_;
  Buffer<Displacement> no_motion_;
  SampleGrid samples_;
  Buffer<float> last_samples_;
  Buffer<AverageState> state_;
  Buffer<Histogram> doses_;
  Buffer<float> planes_;
};

}  // namespace tactus::xray
