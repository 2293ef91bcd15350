#include "io/detector/pixel_coding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/fail.hpp"

namespace tactus::io {
namespace {

constexpr float kHighestCount = std::numeric_limits<std::uint16_t>::max();

float look_up(const PixelCoding& coding, float value) {
  const std::vector<std::uint16_t>& table = coding.to_linear;
  const float count =
      table[std::lrint(std::clamp<float>(value - coding.first_in_table, 0, table.size() - 1))];
  // A table that falls has turned the values round already.
  return coding.falls_with_dose && table.back() > table.front() ? table.back() - count : count;
}

}  // namespace

PixelCoding choose_coding(PixelCoding stated, PixelValues marked, bool is_linearized, bool has_floats,
                          const SourceOptions& options) {
  const IntensityScale intensity = options.intensity;
  if (intensity != IntensityScale::kAuto)
    stated.logarithmic = intensity == IntensityScale::kLogarithmic && !is_linearized;
  const bool is_asked_for = intensity == IntensityScale::kAttenuation && !is_linearized;
  if (is_asked_for && !has_floats) {
    fail(
        "whole numbers without a rescale cannot be line integrals; store those as floats, or set "
        "intensity=log and log_decades for values that rise with the dose");
  }
  const bool is_marked = intensity == IntensityScale::kAuto && marked == PixelValues::kAttenuation &&
                         has_floats && stated.to_linear.empty();
  stated.is_attenuation = is_asked_for || is_marked;
  if (stated.is_attenuation) stated.logarithmic = stated.falls_with_dose = false;
  return stated;
}

void describe_counts(const PixelCoding& chosen, const SourceOptions& options, DetectorDescription& detector) {
  if (options.intensity == IntensityScale::kPicture) return;
  detector.meaning.is_transmission |= chosen.is_attenuation;
  PixelValues& values = detector.meaning.values;
  if (options.intensity != IntensityScale::kAuto) {
    values = PixelValues::kLinear;
  } else if (values == PixelValues::kAttenuation) {
    // Line integrals that have lost their scale are only a picture.
    values = chosen.is_attenuation || chosen.logarithmic ? PixelValues::kLinear : PixelValues::kDisplay;
  }
  if (options.intensity == IntensityScale::kLinear) detector.meaning.has_assumed_decades = false;
  if (chosen.logarithmic)
    detector.meaning.has_assumed_decades = chosen.to_linear.empty() && !options.has_stated_decades;
}

CountDecoder::CountDecoder(PixelCoding coding, float log_decades)
    : coding_(std::move(coding)), log_decades_(log_decades) {}

float CountDecoder::full_scale(float stored) const {
  if (coding_.is_attenuation) return 0;  // the counts are transmissions, which do not saturate
  if (!coding_.logarithmic) {
    if (coding_.falls_with_dose) stored = coding_.highest;
    return stored > 0 ? std::max(0.0F, coding_.slope * stored + coding_.intercept) : 0;
  }
  const std::vector<std::uint16_t>& table = coding_.to_linear;
  return table.empty() ? kHighestCount : *std::max_element(table.begin(), table.end());
}

std::array<float, 2> CountDecoder::window(std::array<float, 2> stored) const {
  if (stored[0] == stored[1] || !std::isfinite(stored[0] + stored[1])) return {};
  for (float& end : stored) end = std::max(exposed_count(end), 0.0F);
  std::ranges::sort(stored);
  return std::isfinite(stored[1]) ? stored : std::array<float, 2>{};
}

void CountDecoder::decode_in_place(std::vector<std::uint16_t>& values) {
  if (!changes_values()) return;
  const std::vector<float>& counts = count_by_value();
  for (std::uint16_t& value : values) value = std::lrint(std::clamp(counts[value], 0.0F, kHighestCount));
}

bool CountDecoder::decode(const Counts& values, std::vector<float>& counts) {
  std::visit([&](const auto& stored) { counts.assign(stored.begin(), stored.end()); }, values);
  if (changes_values()) {
    for (float& value : counts) value = std::isfinite(value) ? count(value) : value;
  }
  int spoiled = 0;
#pragma omp simd reduction(+ : spoiled)
  for (std::size_t i = 0; i < counts.size(); ++i) {  // NOLINT(modernize-loop-convert): for OpenMP
    const bool finite = std::abs(counts[i]) < INFINITY;
    spoiled += finite ? 0 : 1;
    counts[i] = finite ? counts[i] : 0;
  }
  return spoiled == 0;
}

bool CountDecoder::changes_values() const {
  return coding_.falls_with_dose || coding_.logarithmic || coding_.rescales() || coding_.padding ||
         coding_.is_attenuation;
}

float CountDecoder::count(float value) const {
  if (coding_.padding && value >= coding_.padding->front() && value <= coding_.padding->back()) return 0;
  return exposed_count(value);
}

float CountDecoder::exposed_count(float value) const {
  if (coding_.is_attenuation) return std::exp(-(coding_.slope * value + coding_.intercept));
  if (coding_.logarithmic && !coding_.to_linear.empty()) return look_up(coding_, value);
  const float rising = coding_.falls_with_dose ? coding_.highest + coding_.lowest - value : value;
  if (!coding_.logarithmic) return coding_.slope * rising + coding_.intercept;
  return kHighestCount * std::pow(10.0F, -log_decades_ * (1 - (rising - coding_.lowest) /
                                                                  (coding_.highest - coding_.lowest)));
}

const std::vector<float>& CountDecoder::count_by_value() {
  while (count_by_value_.size() <= kHighestCount) count_by_value_.push_back(count(count_by_value_.size()));
  return count_by_value_;
}

}  // namespace tactus::io
