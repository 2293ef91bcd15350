#include "io/ingest/epi_correction.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

/// Before the first sample of a line that has been turned round if it is reversed.
int discarded_before(const mrd::AcquisitionHeader& header) {
  return header.has_any(mrd::kReverse) ? header.discard_post : header.discard_pre;
}

double off_centre_fov(const mrd::AcquisitionHeader& header, float field_of_view_mm) {
  const std::array<float, 3> position = header.position;
  const std::array<float, 3> along = header.read_dir;
  const double share =
      (position[0] * along[0] + position[1] * along[1] + position[2] * along[2]) / field_of_view_mm;
  return std::isfinite(share) ? share : 0;
}

}  // namespace

EpiCorrection::EpiCorrection(mrd::EncodingHeader header, const Encoding& encoding,
                             const ReadoutOptions& options, bool is_siemens, Notes& notes)
    : header_(std::move(header)),
      encoding_(encoding),
      options_(options),
      is_siemens_(is_siemens),
      knows_ramps_(!options.corrects_epi),
      navigators_(notes) {}

bool EpiCorrection::regrids(const mrd::AcquisitionHeader& header) {
  if (!std::exchange(knows_ramps_, true))
    ramps_ = RampSampling::of(header_, encoding_, header, options_.oversampling);
  if (ramps_ && ramps_->samples() != header.number_of_samples) {
    fail("EPI's ramp sampling cannot be corrected: its readouts have {} and {} samples; store a trajectory",
         ramps_->samples(), +header.number_of_samples);
  }
  return ramps_.has_value();
}

void EpiCorrection::add_navigator(const mrd::AcquisitionHeader& header, const LatticeLine& line) {
  navigators_.add(header, line.values,
                  regrids(header) ? sample_at(0, header.has_any(mrd::kReverse), discarded_before(header))
                                  : -line.first_column);
}

LatticeLine EpiCorrection::correct(const mrd::AcquisitionHeader& header, const LatticeLine& line) {
  const bool is_reversed = header.has_any(mrd::kReverse);
  const std::optional<LineError> error = navigators_.error_of(header);
  // A reference scan without navigators is a gradient echo, which samples no ramps.
  if (!error && header.is_only_calibration() && header_.has_separate_reference()) return line;
  if (!regrids(header) && !error) return line;

  Circumstances now{error.value_or(LineError{}), line.values.samples, discarded_before(header)};
  if (ramps_ && is_siemens_) now.off_centre_fov = off_centre_fov(header, encoding_.field_of_view_mm[0]);
  Interpolation& interpolation = interpolations_[is_reversed ? 1 : 0];
  if (interpolation.made_for != now) {
    interpolation.made_for = now;
    prepare(interpolation, is_reversed);
  }
  return {interpolate(interpolation, line.values), ramps_ ? -ramps_->columns() / 2 : line.first_column,
          error.has_value()};
}

/// Among the kept samples, once a reversed line is turned round.
double EpiCorrection::sample_at(double k, bool is_reversed, int discarded) const {
  return (is_reversed ? ramps_->samples() - 1 - ramps_->sample_at(-k) : ramps_->sample_at(k)) - discarded;
}

void EpiCorrection::prepare(Interpolation& interpolation, bool is_reversed) const {
  const Circumstances& line = interpolation.made_for;
  const int columns = ramps_ ? ramps_->columns() : line.samples;
  const int centre = columns / 2;
  interpolation.sincs.clear();
  interpolation.factors.clear();
  for (int column = 0; column < columns; ++column) {
    double sample = column;
    double turns = -line.error.phase_rad / (2 * std::numbers::pi);
    if (ramps_) {
      const double k = RampSampling::kStep * (column - centre);
      sample = sample_at(k, is_reversed, line.discarded);
      // Siemens centres the slice with one receiver frequency, which suits only the flat top.
      turns += line.off_centre_fov *
               (is_reversed ? -ramps_->lag_behind_flat_top(-k) : ramps_->lag_behind_flat_top(k));
    }
    // One sample beyond either end, the interpolation gives zero.
    interpolation.sincs.emplace_back(std::clamp<double>(sample + line.error.delay_samples, -1, line.samples));
    interpolation.factors.push_back(phasor(static_cast<float>(turns - std::floor(turns))));
  }
}

CoilSamples EpiCorrection::interpolate(const Interpolation& interpolation, const CoilSamples& values) {
  constexpr int kMargin = WindowedSinc::kTaps;
  const std::size_t columns = interpolation.sincs.size();
  padded_re_.assign(values.samples + 2 * kMargin, 0);
  padded_im_.assign(values.samples + 2 * kMargin, 0);
  corrected_.resize(values.coils * columns);
  for (int coil = 0; coil < values.coils; ++coil) {
    std::ranges::transform(values.coil(coil), padded_re_.begin() + kMargin, &Complex::re);
    std::ranges::transform(values.coil(coil), padded_im_.begin() + kMargin, &Complex::im);
    for (std::size_t column = 0; column < columns; ++column) {
      const WindowedSinc& sinc = interpolation.sincs[column];
      const float* weights = sinc.weights.data();
      const float* given_re = &padded_re_[kMargin + sinc.first];
      const float* given_im = &padded_im_[kMargin + sinc.first];
      float re = 0;
      float im = 0;
#pragma omp simd reduction(+ : re, im)
      for (int tap = 0; tap < WindowedSinc::kTaps; ++tap) {
        re += weights[tap] * given_re[tap];
        im += weights[tap] * given_im[tap];
      }
      corrected_[coil * columns + column] = Complex{re, im} * interpolation.factors[column];
    }
  }
  return {corrected_.data(), values.coils, static_cast<int>(columns), columns};
}

}  // namespace tactus::io
