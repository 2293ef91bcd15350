#pragma once

#include <span>

#include "kernels/runtime/job_buffer.hpp"
#include "recon/xray/detector_maps.hpp"

namespace tactus::tomo {

/// Brings views to a device, and corrects them there to line integrals.
class ViewLoader {
 public:
  ViewLoader(Stream& stream, const Calibration& calibration, bool has_floats, int most_views);

  static std::size_t device_bytes(const Calibration& calibration, int most_views);

  struct View {
    CountsView counts;
    float air;  ///< what the calibration makes of a pixel that sees air
  };

  /// `integrals` is in device memory, with a layer for each view.
  void load(std::span<const View> views, ArrayView<float> integrals);

 private:
  template <class Count>
  void load_as(std::span<const View> views, ArrayView<float> integrals);

  Stream& stream_;
  Extent matrix_;
  bool has_floats_;
  xray::DetectorMaps maps_;
  JobBuffer<FrameState> noise_;
  JobBuffer<float> inverse_air_;
  JobBuffer<std::byte> counts_;
};

}  // namespace tactus::tomo
