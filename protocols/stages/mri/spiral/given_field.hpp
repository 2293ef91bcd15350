// The field map that a file gives for a slice.
#pragma once

#include "protocols/pipeline/stage.hpp"
#include "recon/mri/spiral/field_map.hpp"

namespace tactus::protocols {

/// The map belongs to the slice's first plane, and is handed on only to find out that it no longer holds.
class GivenField final : public CalibrationPart {
 public:
  explicit GivenField(const StageContext& context);

  /// It has the image's size, and is relative to the centre.
  const mri::FieldMap& offsets() const { return offsets_; }
  float centre_hz() const { return centre_hz_; }
  /// No offset is larger.
  float range_hz() const { return range_hz_; }
  /// Throws an Error if the plane is no longer the map's.
  void check(const io::FrameLabel& label) const;

 private:
  io::SliceGeometry plane_;
  mri::FieldMap offsets_{};
  float centre_hz_ = 0;
  float range_hz_ = 0;
};

}  // namespace tactus::protocols
