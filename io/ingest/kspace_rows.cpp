#include "io/ingest/kspace_rows.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

namespace tactus::io {
namespace {

std::size_t bytes_per_sample(const Kspace& kspace) { return sizeof(KPoint) + sizeof(Complex) * kspace.coils; }

template <class Value>
void append_row(std::vector<Value>& rows, std::span<const Value> row, int width, Value padding) {
  rows.insert(rows.end(), row.begin(), row.end());
  rows.insert(rows.end(), width - row.size(), padding);
}

template <class Value>
void widen_rows(std::vector<Value>& rows, int width, int new_width, Value padding) {
  if (rows.empty()) return;
  std::vector<Value> wide;
  for (std::size_t start = 0; start < rows.size(); start += width) {
    append_row<Value>(wide, std::span(rows).subspan(start, width), new_width, padding);
  }
  rows = std::move(wide);
}

}  // namespace

std::size_t size_bytes(const Kspace& kspace) { return bytes_per_sample(kspace) * kspace.trajectory.size(); }

std::size_t size_bytes_with(const Kspace& kspace, int samples) {
  return bytes_per_sample(kspace) * (kspace.readouts() + 1) * std::max(kspace.samples_per_readout, samples);
}

void append_readout(Kspace& kspace, std::span<const KPoint> positions, const CoilSamples& values) {
  if (values.samples > kspace.samples_per_readout) {
    widen_rows(kspace.trajectory, kspace.samples_per_readout, values.samples, kNoPosition);
    widen_rows(kspace.data, kspace.samples_per_readout, values.samples, Complex{});
    kspace.samples_per_readout = values.samples;
  }
  append_row(kspace.trajectory, positions, kspace.samples_per_readout, kNoPosition);
  for (int coil = 0; coil < kspace.coils; ++coil) {
    append_row(kspace.data, values.coil(coil), kspace.samples_per_readout, Complex{});
  }
}

void take_timing(KspaceFrame& frame, float dwell_time_us, int discarded_samples) {
  const bool agrees = frame.kspace.readouts() == 0 ||
                      (frame.dwell_time_us == dwell_time_us && frame.discarded_samples == discarded_samples);
  frame.dwell_time_us = agrees ? dwell_time_us : NAN;
  frame.discarded_samples = discarded_samples;
}

std::span<const KPoint> positions_of(const Kspace& kspace, int readout) {
  return {&kspace.position(readout, 0), static_cast<std::size_t>(kspace.samples_per_readout)};
}

CoilSamples values_of(const Kspace& kspace, int readout) {
  return {&kspace.value(readout, 0, 0), kspace.coils, kspace.samples_per_readout,
          static_cast<std::size_t>(kspace.samples_per_readout)};
}

bool is_same_path(std::span<const KPoint> first, std::span<const KPoint> second) {
  constexpr float kRounding = 1e-4F;
  float extent = 0;
  float distance = 0;
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    const float apart = std::abs(first[i].x - second[i].x) + std::abs(first[i].y - second[i].y);
    if (std::isnan(apart)) continue;
    distance = std::max(distance, apart);
    extent = std::max(extent, std::abs(first[i].x) + std::abs(first[i].y));
  }
  return distance <= kRounding * extent;
}

std::vector<KspaceFrame*> encodings_of(KspaceFrame& frame) {
  std::vector<KspaceFrame*> all{&frame};
  for (KspaceFrame& encoding : frame.further_encodings) all.push_back(&encoding);
  return all;
}

bool has_echo(const Kspace& frame) {
  constexpr double kLeastPeakRatio = 30;
  double peak = 0;
  double total = 0;
  for (const Complex value : frame.data) {
    const double energy = 1.0 * value.re * value.re + 1.0 * value.im * value.im;
    if (!std::isfinite(energy)) continue;
    peak = std::max(peak, energy);
    total += energy;
  }
  return peak * static_cast<double>(frame.data.size()) > kLeastPeakRatio * total;
}

bool has_signal(const Kspace& frame) {
  constexpr double kLeastCorrelation = 0.6;
  std::complex<double> products = 0;
  double energy = 0;
  for (std::size_t index = 1; index < frame.data.size(); ++index) {
    const std::complex<double> value(frame.data[index].re, frame.data[index].im);
    const std::complex<double> before(frame.data[index - 1].re, frame.data[index - 1].im);
    if (!std::isfinite(std::norm(value) + std::norm(before))) continue;
    products += value * std::conj(before);
    energy += std::norm(value);
  }
  return std::abs(products) > kLeastCorrelation * energy || has_echo(frame);
}

void keep_readouts(Kspace& kspace, const std::vector<bool>& is_kept) {
  Kspace kept{kspace.coils, 0, {}, {}};
  for (int readout = 0; readout < kspace.readouts(); ++readout) {
    if (is_kept[readout]) append_readout(kept, positions_of(kspace, readout), values_of(kspace, readout));
  }
  kspace = std::move(kept);
}

}  // namespace tactus::io
