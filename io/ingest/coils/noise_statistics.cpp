#include "io/ingest/coils/noise_statistics.hpp"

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

/// Returns the lower triangle L with L Lᴴ = `matrix`. A dead or repeated coil leaves its column zero.
std::vector<ComplexOf<double>> semidefinite_cholesky(const std::vector<ComplexOf<double>>& matrix, int size) {
  constexpr double kRounding = 1e-12;
  std::vector<ComplexOf<double>> factor(matrix.size());
  for (int column = 0; column < size; ++column) {
    double pivot = 0;
    for (int row = column; row < size; ++row) {
      ComplexOf<double> rest = matrix[row * size + column];
      for (int k = 0; k < column; ++k) rest = rest - factor[row * size + k] * conj(factor[column * size + k]);
      if (row == column) {
        if (rest.re <= kRounding * matrix[row * size + row].re) break;
        pivot = std::sqrt(rest.re);
      }
      factor[row * size + column] = {rest.re / pivot, rest.im / pivot};
    }
  }
  return factor;
}

}  // namespace

std::vector<int> NoiseStatistics::places_of(int coils, const ChannelMask& mask) const {
  const std::vector<int> measured = channels_in(mask_);
  std::vector<int> places = channels_in(mask);
  if (std::ssize(measured) == coils_ && std::ssize(places) == coils) {
    if (!std::ranges::includes(measured, places)) return {};
    for (int& place : places) place = static_cast<int>(std::ranges::find(measured, place) - measured.begin());
    return places;
  }
  places.resize(coils == coils_ ? coils : 0);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

void NoiseStatistics::add(const CoilSamples& noise, float dwell_time_us, ChannelMask mask) {
  const bool replaces_unusable = noise.samples >= noise.coils && (samples_ < coils_ || is_silent());
  if (noise.coils != coils_ || mask != mask_ || replaces_unusable) {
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

void NoiseStatistics::add(const mrd::Acquisition& noise) {
  const mrd::AcquisitionHeader& header = noise.header;
  const int samples = header.number_of_samples - header.discard_pre - header.discard_post;
  if (samples <= 0 || header.active_channels == 0) return;
  add({noise.data + header.discard_pre, header.active_channels, samples, noise.coil_stride},
      header.sample_time_us, header.channel_mask);
}

bool NoiseStatistics::is_silent() const {
  return std::ranges::all_of(sums_, [](auto sum) { return sum.re == 0; });
}

std::optional<mrd::Acquisition> NoiseStatistics::equivalent_readout(std::vector<Complex>& storage) const {
  if (samples_ < coils_ || is_silent()) return std::nullopt;
  const double scale = std::sqrt(static_cast<double>(coils_) / samples_);
  storage.clear();
  for (const auto& [re, im] : semidefinite_cholesky(sums_, coils_))
    storage.push_back({static_cast<float>(re * scale), static_cast<float>(im * scale)});
  mrd::Acquisition readout{.data = storage.data(), .coil_stride = static_cast<std::size_t>(coils_)};
  mrd::AcquisitionHeader& header = readout.header;
  header.version = 1;
  header.flags = mrd::kNoise;
  header.number_of_samples = header.available_channels = header.active_channels = coils_;
  header.channel_mask = mask_;
  if (bandwidth_sum_mhz_ > 0) header.sample_time_us = static_cast<float>(samples_ / bandwidth_sum_mhz_);
  return readout;
}

std::vector<Complex> NoiseStatistics::covariance(int coils, ChannelMask mask, float dwell_time_us,
                                                 float relative_bandwidth) const {
  const std::vector<int> places = places_of(coils, mask);
  if (places.empty() || samples_ < coils || is_silent()) return {};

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
