// The field map that a file gives for a slice.
#pragma once

#include "protocols/pipeline/stage.hpp"
#include "recon/mri/spiral/field_map.hpp"

namespace tactus::protocols {

/// The map belongs to the slice's first plane, and is handed on only to find out that it no longer holds.
class GivenField final : public CalibrationPart {
 public:
  static constexpr const char* kName = "given field";

  GivenField(const Settings& settings, const io::ScanDescription& scan, const io::FrameLabel& label,
             const PlaneCalibration& calibration);

  /// Whether only the scan can tell if the map's zeros are a mask's. Until it has, they count as such.
  bool has_unclear_zeros() const { return has_unclear_zeros_; }
  void settle_zeros(bool are_mask);

  /// It has the image's size, and is relative to the centre.
  const mri::FieldMap& offsets() const { return offsets_; }
  float centre_hz() const { return centre_hz_; }
  /// No offset is larger.
  float range_hz() const { return range_hz_; }
  /// Throws an Error if the plane is no longer the map's.
  void check(const io::FrameLabel& label) const;

 private:
  void derive_offsets(bool is_masked);

  io::SliceGeometry plane_;
  Extent matrix_;
  std::optional<double> most_range_hz_;
  mri::FieldMap given_{};
  bool has_unclear_zeros_ = false;
  mri::FieldMap offsets_{};
  float centre_hz_ = 0;
  float range_hz_ = 0;
};

}  // namespace tactus::protocols
