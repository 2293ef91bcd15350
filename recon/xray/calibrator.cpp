#include "recon/xray/calibrator.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "kernels/error.hpp"
#include "recon/xray/defect_finder.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::xray {

Calibration uncalibrated(Extent matrix, float full_scale) {
  Calibration calibration;
  calibration.matrix = matrix;
  calibration.offset.assign(matrix.area(), 0);
  calibration.flat.assign(matrix.area(), full_scale);
  calibration.defects.assign(matrix.area(), 0);
  return calibration;
}

const Calibration& Calibrator::update() {
  dropped_frames_ += darks_.frames() + flats_.frames();
  const PixelStatistics darks = darks_.take_largest_group();
  const PixelStatistics flats = flats_.take_largest_group();
  const bool flat_holds_offset = calibration_.darks == 0 && calibration_.flats > 0;
  const bool has_darks = darks.frames() > 0 && update_offset(darks);
  dropped_frames_ -= (has_darks ? darks.frames() : 0) + flats.frames();

  const std::vector<float> variances = has_darks ? darks.variances() : std::vector<float>{};
  if (!variances.empty())
    calibration_.read_noise = std::sqrt(std::max(sampled_quantile(variances, 0.5), 0.0F));
  if (flats.frames() > 0) {
    update_flat(flats.means(), flats.mean_temperature_c());
    calibration_.flats = flats.frames();
  } else if (has_darks && flat_holds_offset) {
    update_flat(calibration_.flat, std::nullopt);
  }
  if (has_darks) mark_hot_and_noisy_pixels(variances, calibration_);
  return calibration_;
}

std::vector<float> Calibrator::offset_at(std::optional<float> temperature_c) const {
  std::vector<float> offset = calibration_.offset;
  if (!temperature_c || !calibration_.temperature_c) return offset;
  const float warming_k = *temperature_c - *calibration_.temperature_c;
  for (std::size_t pixel = 0; pixel < calibration_.offset_per_kelvin.size(); ++pixel) {
    offset[pixel] += warming_k * calibration_.offset_per_kelvin[pixel];
  }
  return offset;
}

/// A few new darks tell the common drift well, but each pixel's own only roughly.
bool Calibrator::update_offset(const PixelStatistics& darks) {
  constexpr int kEnoughDarks = 8;
  std::vector<float> offset = offset_at(darks.mean_temperature_c());
  std::vector<float> drifts(offset.size());
  std::transform(darks.means().begin(), darks.means().end(), offset.begin(), drifts.begin(), std::minus());
  const float common_drift = sampled_quantile(drifts, 0.5);
  const int old_darks = darks.frames() >= kEnoughDarks ? 0 : std::min(calibration_.darks, 2 * kEnoughDarks);
  const float most_drift = std::max(0.5F * std::abs(sampled_quantile(offset, 0.5)),
                                    0.02F * sampled_quantile(calibration_.flat, 0.5));
  if (old_darks > darks.frames() && darks.frames() <= 2 && std::abs(common_drift) > most_drift) return false;

  const float share = 1.0F * darks.frames() / (darks.frames() + old_darks);
  for (std::size_t pixel = 0; pixel < offset.size(); ++pixel)
    offset[pixel] += common_drift + share * (drifts[pixel] - common_drift);
  calibration_.offset = std::move(offset);
  if (auto slopes = darks.slopes_per_kelvin(); !slopes.empty())
    calibration_.offset_per_kelvin = std::move(slopes);
  if (darks.mean_temperature_c()) calibration_.temperature_c = darks.mean_temperature_c();
  calibration_.darks += darks.frames();
  return true;
}

void Calibrator::update_flat(const std::vector<float>& counts, std::optional<float> temperature_c) {
  const auto refuse_most = [](const std::vector<float>& values, const auto& is_bad, const char* fault,
                              const char* remedy) {
    const std::size_t bad = std::count_if(values.begin(), values.end(), is_bad);
    if (2 * bad <= values.size()) return;
    throw Error(std::string("the flats are ") + fault + " in " + std::to_string(100 * bad / values.size()) +
                "% of the pixels; " + remedy);
  };
  std::vector<float> flat = offset_at(temperature_c);
  const float unlit = std::max(3 * calibration_.read_noise, 0.02F * std::abs(sampled_quantile(flat, 0.5)));
  std::transform(counts.begin(), counts.end(), flat.begin(), flat.begin(), std::minus());
  refuse_most(
      flat, [&](float count) { return !(count > unlit); }, "no brighter than the darks",
      "check that the two are not swapped, and that the beam was on and open");
  refuse_most(
      counts, [&](float count) { return full_scale_ > 0 && count >= full_scale_; }, "saturated",
      "take them at a lower dose");
  calibration_.flat = std::move(flat);
  mark_unresponsive_pixels(calibration_);
}

}  // namespace tactus::xray
