// What the stages from k-space to an image have in common.
#pragma once

#include "io/fail.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "protocols/pipeline/stage.hpp"
#include "recon/mri/coil_maps.hpp"
#include "recon/mri/partial_fourier.hpp"

namespace tactus::protocols {

/// Creates a stage of nonlinear inversion that solves all sets of a frame together.
std::unique_ptr<Stage> create_joint_sets_stage(const StageContext& context);

/// Returns the stage's input, or that of the encoding which comes `later` after the stage's own.
inline DeviceKspace kspace_input(const StageContext& context, int later = 0) {
  constexpr int kMostCoils = 64;
  const auto input = std::get<DeviceKspace>(
      later == 0
          ? context.input
          : context.ports_of_encodings[context.encoding + later].at(context.references.front().name.text));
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

/// A stage's use of the plane's phase, on each of the devices that it spreads its coils over. Each
/// simultaneous slice has a phase of its own.
struct SharedPhase {
  SharedPhase(const StageContext& context, int devices, int slice = 0)
      : plane(context.calibration.part<PlanePhase>(
            fmt::format("{} phase of slice {} on {}", context.name, slice, devices), context, devices)) {
    const io::SeriesKey& series = std::get<io::KspaceFrame>(context.first_frame).label.series;
    const bool is_source = context.encoding == slice && context.calibration.is_first(series);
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
