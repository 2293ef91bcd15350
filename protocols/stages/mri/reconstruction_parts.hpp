// What the stages from k-space to an image have in common.
#pragma once

#include "io/fail.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "protocols/pipeline/stage.hpp"
#include "recon/mri/coil_maps.hpp"
#include "recon/mri/partial_fourier.hpp"

namespace tactus::protocols {

inline DeviceKspace kspace_input(const StageContext& context) {
  constexpr int kMostCoils = 64;
  const auto input = std::get<DeviceKspace>(context.input);
  if (input.coils > kMostCoils) {
    io::fail("{} coils are more than the {} that can be reconstructed; put a coil-compression stage first",
             input.coils, kMostCoils);
  }
  return input;
}

/// The coil images from which all encodings of a plane take their phase.
class PlanePhase final : public CalibrationPart {
 public:
  PlanePhase(const StageContext& context, int devices) {
    const int coils = std::get<DeviceKspace>(context.input).coils;
    for (int rank = 0; rank < devices; ++rank)
      images_.emplace_back(context.group.stream(rank),
                           share_of(coils, rank, devices).size() * context.matrix().area());
  }

  Complex* images(int rank) const { return images_[rank].data(); }

 private:
  std::vector<Buffer<Complex>> images_;
};

/// A stage's use of the plane's phase, on each of the devices that it spreads its coils over.
struct SharedPhase {
  SharedPhase(const StageContext& context, int devices)
      : plane(context.calibration.part<PlanePhase>(fmt::format("{} phase on {}", context.name, devices),
                                                   context, devices)) {
    const bool is_source =
        context.encoding == 0 && context.calibration.is_first(context.first_encoding().label.series);
    for (int rank = 0; rank < devices; ++rank) by_rank.push_back({plane->images(rank), is_source});
  }

  std::shared_ptr<const PlanePhase> plane;
  std::vector<PhaseReference> by_rank;
};

/// A stage's choice of whether to complete partial Fourier data, and which frames that suits.
class OneSidedSampling {
 public:
  explicit OneSidedSampling(const StageContext& context) {
    // Sets are there for their phase, which completion would smooth.
    const std::string& way = context.settings.text("partial_fourier");
    if (context.scan.cartesian && (way == "complete" || (way == "auto" && context.scan.sets == 1)))
      span_ = mri::one_sided_span(context.first_kspace(), context.matrix());
    if (span_) measured_ = mri::span_of(context.first_kspace());
  }

  const std::optional<mri::KspaceSpan>& span() const { return span_; }

  /// What a frame has measured must not be replaced.
  bool suits(const Kspace& frame) const {
    if (!measured_) return true;
    const auto later = mri::span_of(frame);
    return !later || measured_->covers(*later);
  }

 private:
  std::optional<mri::KspaceSpan> span_;
  std::optional<mri::KspaceSpan> measured_;
};

}  // namespace tactus::protocols
