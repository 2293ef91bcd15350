// The stages from k-space to a complex image that need not iterate.
#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/sliding_window.hpp"

namespace tactus::protocols {
namespace {

class FftStage final : public Stage {
 public:
  explicit FftStage(const StageContext& context)
      : Stage(context),
        spacing_{context.scan.cartesian->x, context.scan.cartesian->y},
        sampling_(context),
        fft_(context.stream, kspace_input(context).imaging(), context.matrix(), spacing_, sampling_.span()),
        phase_(context, 1) {
    add_step("fft", [this] { fft_.run(phase_.by_rank.front()); });
    output_ = fft_.image();
  }

  bool accepts(const io::Frame& frame) const override {
    const Kspace& kspace = own_encoding(frame).kspace;
    return mri::is_fully_sampled(kspace, spacing_.y) && sampling_.suits(kspace);
  }

 private:
  KPoint spacing_;
  OneSidedSampling sampling_;
  mri::CartesianFft fft_;
  SharedPhase phase_;
};

std::unique_ptr<Stage> create_cartesian_stage(const StageContext& context) {
  if (!context.scan.cartesian) throw Error("this scan is not Cartesian; use the protocol nlinv or gridding");
  if (mri::is_fully_sampled(context.first_kspace(), context.scan.cartesian->y))
    return create_stage<FftStage>(context);
  return nlinv_stage().create(context);
}

class SlidingWindowStage final : public Stage {
 public:
  explicit SlidingWindowStage(const StageContext& context)
      : Stage(context),
        window_(context.stream, kspace_input(context).imaging(), context.matrix(),
                *context.settings.number("window_frames")),
        phase_(context, 1) {
    add_step("sliding window", [this] { window_.run(phase_.by_rank.front()); });
    output_ = window_.image();
  }

 private:
  mri::SlidingWindow window_;
  SharedPhase phase_;
};

}  // namespace

StageKind cartesian_stage() {
  StageKind kind = nlinv_stage();
  kind.name = "cartesian";
  kind.summary = "It reconstructs fully sampled Cartesian frames by an FFT, and others as nlinv does.";
  kind.create = create_cartesian_stage;
  std::erase_if(kind.settings, [](const Setting& setting) { return setting.name == "solver_fov"; });
  return kind;
}

StageKind sliding_window_stage() {
  return {.name = "sliding-window",
          .summary =
              "It grids the samples of the last few frames with density compensation, and does not iterate.",
          .input = PortType::kKspace,
          .output = PortType::kComplexImage,
          .create = create_stage<SlidingWindowStage>,
          .settings = {Setting::number("window_frames", "5", Numbers::integers(1, 100).in("frames"),
                                       "The samples of this many frames make one image.")}};
}

}  // namespace tactus::protocols
