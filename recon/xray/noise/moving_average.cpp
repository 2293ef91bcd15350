#include "recon/xray/noise/moving_average.hpp"

#include "kernels/image/histogram.hpp"
#include "kernels/image/render.hpp"

namespace tactus::xray {
namespace {

constexpr int kSamplesPerSide = 128;

}  // namespace

MovingAverage::MovingAverage(Stream& stream, Plane image, Extent matrix, NoiseModel noise)
    : stream_(stream),
      image_(image),
      matrix_(matrix),
      noise_(noise),
      meter_(stream, matrix, noise),
      motion_(stream, matrix, noise, &meter_.spectrum()->coarse),
      no_motion_(stream, 1),
      samples_(SampleGrid::over(motion_.finest().matrix, kSamplesPerSide)),
      last_samples_(stream, samples_.count()),
      state_(stream, 1),
      doses_(stream, 1),
      planes_(stream, static_cast<std::size_t>(kCount) * matrix.area()) {}

MotionGrid MovingAverage::field() const {
  return options_.motion_sigmas ? motion_.grid() : MotionGrid{no_motion_.data(), {1, 1}, 0};
}

void MovingAverage::bin(Range binned_rows) const {
  motion_.set_reference(average(), binned_rows);
  motion_.set_current(image_, binned_rows);
}

void MovingAverage::find_motion() const {
  if (options_.motion_sigmas) motion_.estimate();
  histogram(
      stream_, samples_.count(),
      MeasureDose{motion_.finest(), field(), samples_, noise_.frame, last_samples_.data(), state_.data()},
      doses_.data());
}

void MovingAverage::predict(Range rows) const {
  constexpr float kSharpeningSlope = -0.65F;
  render(stream_, matrix_, rows, image_,
         PredictFrame{{pixels(kAverage), matrix_, kSharpeningSlope},
                      pixels(kVariances),
                      field(),
                      noise_,
                      meter_.spectrum(),
                      state_.data(),
                      pixels(kPredicted),
                      pixels(kPredictedVariances),
                      pixels(kChanges)},
         &noise_.frame->is_held);
}

void MovingAverage::measure_noise() const {
  meter_.measure(image_, changes(), &state_.data()->has_average, &state_.data()->is_repeat);
}

void MovingAverage::detect(Range rows) const {
  if (!options_.motion_sigmas) return;
  render(stream_, matrix_, rows, changes() | Binomial{} | DetectChange{meter_.spectrum()},
         StorePixel{pixels(kSignificances), matrix_.width}, &noise_.frame->is_held);
}

void MovingAverage::update(Range rows) const {
  render(stream_, matrix_, rows,
         significances() | DoubtAverage{options_.motion_sigmas.value_or(INFINITY)} | Binomial{},
         UpdateAverage{image_, pixels(kPredicted), pixels(kPredictedVariances), 2 / (options_.frames + 1),
                       options_.motion_sigmas.has_value(), noise_.frame, state_.data(), pixels(kAverage),
                       pixels(kVariances), pixels(kShown)},
         &noise_.frame->is_held);
}

}  // namespace tactus::xray
