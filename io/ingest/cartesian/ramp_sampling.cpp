#include "io/ingest/cartesian/ramp_sampling.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"

namespace tactus::io {

std::optional<RampSampling> RampSampling::of(const mrd::EncodingHeader& header, const Encoding& encoding,
                                             const mrd::AcquisitionHeader& readout, float oversampling) {
  const auto stated = [&](const char* name, double otherwise) {
    const auto found = header.trajectory_parameters.find(name);
    return found == header.trajectory_parameters.end() ? otherwise : found->second;
  };
  RampSampling ramps;
  ramps.up_us_ = stated("rampUpTime", 0);
  ramps.down_us_ = stated("rampDownTime", ramps.up_us_);
  if (!header.is_conventional_epi() || (ramps.up_us_ == 0 && ramps.down_us_ == 0)) return std::nullopt;
  ramps.flat_us_ = stated("flatTopTime", -1);
  ramps.dwell_us_ = stated("dwellTime", 0) > 0 ? stated("dwellTime", 0) : readout.sample_time_us;
  ramps.samples_ = readout.number_of_samples;
  const double length_us = ramps.up_us_ + ramps.flat_us_ + ramps.down_us_;
  const double sampling_us = ramps.samples_ * ramps.dwell_us_;
  // Writers that do not know the delay leave it out or write 0, and Gadgetron centres the samples anyway.
  ramps.delay_us_ = stated("acqDelayTime", 0) > 0 ? stated("acqDelayTime", 0) : (length_us - sampling_us) / 2;
  const double end_us = ramps.delay_us_ + sampling_us;
  const double slack_us = ramps.dwell_us_;
  if (sampling_us > 0 && ramps.delay_us_ >= ramps.up_us_ - slack_us &&
      end_us <= ramps.up_us_ + ramps.flat_us_ + slack_us)
    return std::nullopt;

  constexpr double kLongestUs = 1e6;
  const double stated_samples = stated("numSamples", 0);
  const double area = ramps.area_until(end_us) - ramps.area_until(ramps.delay_us_);
  if (!(ramps.up_us_ >= 0 && ramps.flat_us_ >= 0 && ramps.down_us_ >= 0 && ramps.dwell_us_ > 1e-3 &&
        length_us < kLongestUs && end_us <= 1.02 * length_us + slack_us && area > 1e-3) ||
      (stated_samples != 0 && stated_samples != ramps.samples_)) {
    fail(
        "EPI's ramp sampling cannot be corrected: the header's ConventionalEPI timing does not fit readouts "
        "of {} samples; mend it, store a trajectory, or set epi_correction=off if the lines are regridded "
        "already",
        ramps.samples_);
  }
  double width = encoding.width[0];
  // Such a header counts the oversampled samples as its matrix, and leaves the field of view as it is.
  if (width > 1.5F * encoding.matrix[0] && encoding.width[1] < 1.5F * encoding.matrix[1]) width /= 2;
  if (oversampling > 0) width = ramps.samples_ / oversampling;
  if (width > 2 * ramps.samples_) {
    fail("EPI lines of {} samples cannot span the encoded matrix of {:.0f}; set readout_oversampling",
         ramps.samples_, width);
  }
  ramps.k_per_us_ = width / area;
  ramps.columns_ = std::max(2L, std::lround(width / kStep));
  return ramps;
}

/// The area is in microseconds of the flat top's gradient.
double RampSampling::area_until(double time_us) const {
  if (time_us <= 0) return 0;
  if (time_us < up_us_) return time_us * time_us / (2 * up_us_);
  if (time_us <= up_us_ + flat_us_) return time_us - up_us_ / 2;
  const double left_us = up_us_ + flat_us_ + down_us_ - time_us;
  return left_us > 0 ? total_area() - left_us * left_us / (2 * down_us_) : total_area();
}

double RampSampling::sample_at(double k) const {
  const double area = std::clamp(total_area() / 2 + k / k_per_us_, 0.0, total_area());
  double time_us = area + up_us_ / 2;
  if (area < up_us_ / 2) time_us = std::sqrt(2 * area * up_us_);
  if (const double left = total_area() - area; left < down_us_ / 2)
    time_us = up_us_ + flat_us_ + down_us_ - std::sqrt(2 * left * down_us_);
  return (time_us - delay_us_) / dwell_us_ - 0.5;  // a sample stands for the middle of its dwell time
}

double RampSampling::lag_behind_flat_top(double k) const {
  return (sample_at(k) - sample_at(0)) * dwell_us_ * k_per_us_ - k;
}

}  // namespace tactus::io
