#include "io/ingest/noise_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tactus::io {
namespace {

std::vector<int> channels_in(const ChannelMask& mask) {
  constexpr int kBits = 64;
  std::vector<int> channels;
  for (int channel = 0; channel < kBits * std::ssize(mask); ++channel) {
    if ((mask[channel / kBits] >> channel % kBits & 1) != 0) channels.push_back(channel);
  }
  return channels;
}

}  // namespace

std::vector<int> NoiseStatistics::places_of(int coils, const ChannelMask& mask) const {
  const std::vector<int> measured = channels_in(mask_);
  std::vector<int> places = channels_in(mask);
  if (std::ssize(measured) == coils_ && std::ssize(places) == coils &&
      std::ranges::includes(measured, places)) {
    for (int& place : places) place = static_cast<int>(std::ranges::find(measured, place) - measured.begin());
    return places;
  }
  places.resize(coils == coils_ ? coils : 0);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

void NoiseStatistics::add(const CoilSamples& noise, float dwell_time_us, ChannelMask mask) {
  if (noise.coils != coils_) {
    *this = {};
    coils_ = noise.coils;
    sums_.resize(coils_ * coils_);
  }
  mask_ = mask;
  std::vector<ComplexOf<double>> values(coils_);
  for (int sample = 0; sample < noise.samples; ++sample) {
    for (int coil = 0; coil < coils_; ++coil) {
      const Complex value = noise.coil(coil)[sample];
      values[coil] = {value.re, value.im};
    }
    if (!std::all_of(values.begin(), values.end(), [](auto v) { return std::isfinite(v.re + v.im); }))
      continue;
    for (int row = 0; row < coils_; ++row) {
      for (int column = 0; column <= row; ++column)
        sums_[row * coils_ + column] += values[row] * conj(values[column]);
    }
    ++samples_;
    if (dwell_time_us > 0) bandwidth_sum_mhz_ += 1.0 / dwell_time_us;
  }
}

std::vector<Complex> NoiseStatistics::covariance(int coils, ChannelMask mask, float dwell_time_us,
                                                 float relative_bandwidth) const {
  const bool silent = std::all_of(sums_.begin(), sums_.end(), [](auto sum) { return sum.re == 0; });
  const std::vector<int> places = places_of(coils, mask);
  if (places.empty() || samples_ < coils || silent) return {};

  // The receiver's filter passes only a part of the nominal bandwidth; the image lies in its flat middle.
  const bool timed = dwell_time_us > 0 && bandwidth_sum_mhz_ > 0;
  const double scale = 1 / (relative_bandwidth * (timed ? bandwidth_sum_mhz_ * dwell_time_us : samples_));
  std::vector<Complex> result(coils * coils);
  for (int row = 0; row < coils; ++row) {
    for (int column = 0; column <= row; ++column) {
      const auto& [re, im] = sums_[places[row] * coils_ + places[column]];
      const Complex value{static_cast<float>(re * scale), row == column ? 0 : static_cast<float>(im * scale)};
      result[column * coils + row] = conj(value);
      result[row * coils + column] = value;
    }
  }
  return result;
}

}  // namespace tactus::io
