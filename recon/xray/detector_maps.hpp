#pragma once

#include <optional>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/range.hpp"
#include "kernels/xray/calibration.hpp"
#include "kernels/xray/defect_kernels.hpp"

namespace tactus::xray {

/// A calibration on the device, in the form that the kernels take.
class DetectorMaps {
 public:
  /// Only defects in `repaired_rows` are repaired.
  DetectorMaps(Stream& stream, Extent matrix, Range repaired_rows);

  /// Waits for the device. Only corrected() and raw() stay as they were.
  void load(const Calibration& calibration);
  /// Puts work on the stream if the offset has moved. The first temperature stands in for an unknown one of
  /// the calibration.
  void follow(float temperature_c);

  /// A pixel near the middle that is no defect, if there is any.
  int good_pixel() const { return good_pixel_; }
  float usual_gain() const { return usual_gain_; }

  template <class Count>
  RawFrame<Count> raw(ArrayView<const Count> counts, FrameState* frame) const {
    return {matrix_, counts.checked("a frame", matrix_), offsets_.data(), gains_.data(), frame};
  }

  /// The repaired rows, and those whose counts the repairs read.
  Range needed_rows() const { return needed_rows_; }
  int repairs() const { return defects_.size(); }
  template <class Count>
  RepairDefects<Count> repair(const RawFrame<Count>& frame) const {
    return {frame, defects_.data(), biases_.data()};
  }

  /// The result is right at the defects too, once repair() has run on the same frame.
  template <class Count>
  Corrected<Count> corrected(const RawFrame<Count>& frame) const {
    return {frame.counts, gains_.data(), biases_.data(), frame.frame, matrix_.width};
  }

 private:
  Stream& stream_;
  Extent matrix_;
  Range repaired_rows_;
  Range needed_rows_;
  Buffer<float> offsets_;
  Buffer<float> gains_;
  Buffer<float> biases_;
  Buffer<Defect> defects_;
  int good_pixel_ = 0;
  float usual_gain_ = 0;

  Buffer<float> calibrated_offsets_;
  Buffer<float> offsets_per_kelvin_;
  std::optional<float> calibrated_at_c_;
  float warming_k_ = 0;
};

}  // namespace tactus::xray
