// Turns dark and flat frames into a calibration. See docs/fluoroscopy.md.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kernels/xray/calibration.hpp"
#include "recon/xray/frame_groups.hpp"

namespace tactus::xray {

/// Returns a calibration with no offset, no defects, and a transmission of 1 at `full_scale` counts.
Calibration uncalibrated(Extent matrix, float full_scale);

class Calibrator {
 public:
  /// `full_scale` is in counts, and 0 if unknown.
  explicit Calibrator(Calibration start, float full_scale = 0)
      : calibration_(std::move(start)), full_scale_(full_scale) {}

  void add_dark(std::span<const float> counts, std::optional<float> temperature_c) {
    darks_.add(counts, temperature_c);
  }
  void add_flat(std::span<const float> counts, std::optional<float> temperature_c) {
    flats_.add(counts, temperature_c);
  }
  bool has_new_frames() const { return darks_.frames() + flats_.frames() > 0; }

  /// Works the new frames in: darks refresh the offset, flats replace the gain, and defects add up. Throws if
  /// the flats are mostly saturated, or no brighter than the darks.
  const Calibration& update();
  const Calibration& calibration() const { return calibration_; }
  /// Counts the frames that were left out for being far brighter or darker than the others.
  int dropped_frames() const { return dropped_frames_; }

 private:
  /// Returns false if the darks are left out.
  bool update_offset(const PixelStatistics& darks);
  void update_flat(const std::vector<float>& counts, std::optional<float> temperature_c);
  std::vector<float> offset_at(std::optional<float> temperature_c) const;

  Calibration calibration_;
  float full_scale_;
  FrameGroups darks_{0.5F};  // their temperatures may differ
  FrameGroups flats_{0.2F};
  int dropped_frames_ = 0;
};

}  // namespace tactus::xray
