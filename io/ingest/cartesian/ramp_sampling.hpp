// EPI lines that are sampled while their gradient rises and falls.
#pragma once

#include <optional>

#include "io/ingest/encoding.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io {

/// A trapezoidal readout gradient as ISMRMRD's ConventionalEPI describes it. The samples span the encoded
/// width of k-space, whose centre lies at half the trapezoid's area.
class RampSampling {
 public:
  /// Lines are regridded onto a lattice with this step, in cycles per field of view. It is twofold
  /// oversampled, so that neither anatomy nor noise from beyond the field of view folds in.
  static constexpr float kStep = 0.5F;

  /// Returns nothing if all samples lie on the flat top, or if the header tells of no ramps. An
  /// `oversampling` of 0 goes by the header. Throws an Error if the timing does not fit the readout.
  static std::optional<RampSampling> of(const mrd::EncodingHeader& header, const Encoding& encoding,
                                        const mrd::AcquisitionHeader& readout, float oversampling);

  int samples() const { return samples_; }
  int columns() const { return columns_; }
  /// Returns the sample, counted in time, at which a forward readout passes `k` in cycles per field of view.
  double sample_at(double k) const;
  /// Returns how much further than `k` a gradient without ramps would have come by then, from the centre.
  double lag_behind_flat_top(double k) const;

 private:
  double area_until(double time_us) const;
  double total_area() const { return up_us_ / 2 + flat_us_ + down_us_ / 2; }

  double up_us_ = 0;
  double flat_us_ = 0;
  double down_us_ = 0;
  double delay_us_ = 0;
  double dwell_us_ = 0;
  double k_per_us_ = 0;  // the speed on the flat top
  int samples_ = 0;
  int columns_ = 0;
};

}  // namespace tactus::io
