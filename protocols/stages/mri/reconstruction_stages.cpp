// The stages from k-space to a complex image that need not iterate.
#include "kernels/error.hpp"
#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/mri/stage_kinds.hpp"
#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/sliding_window.hpp"

namespace tactus::protocols {
namespace {

class FftStage final : public Stage {
 public:
  explicit FftStage(const StageContext& context)
      : encoding_(context.encoding),
        spacing_{context.scan.cartesian->x, context.scan.cartesian->y},
        sampling_(context),
        fft_(context.stream, kspace_input(context).imaging(), context.matrix(), spacing_, sampling_.span()),
        phase_(context, 1) {}

  Port output() const override { return fft_.image(); }
  std::vector<StageStep> steps() override {
    return {{"fft", [this] { fft_.run(phase_.by_rank.front()); }}};
  }
  bool accepts(const io::Frame& frame) const override {
    return mri::is_fully_sampled(std::get<io::KspaceFrame>(frame).encoding(encoding_).kspace, spacing_.y) &&
           sampling_.suits(frame);
  }

 private:
  int encoding_;
  KPoint spacing_;
  OneSidedSampling sampling_;
  mri::CartesianFft fft_;
  SharedPhase phase_;
};

std::unique_ptr<Stage> create_cartesian_stage(const StageContext& context) {
  if (!context.scan.cartesian) {
    throw Error("this scan is not Cartesian; use the protocol nlinv or gridding");
  }
  if (mri::is_fully_sampled(context.first_kspace(), context.scan.cartesian->y))
    return create_stage<FftStage>(context);
  return nlinv_stage().create(context);
}

class SlidingWindowStage final : public Stage {
 public:
  explicit SlidingWindowStage(const StageContext& context)
      : window_(context.stream, kspace_input(context).imaging(), context.matrix(),
                *context.settings.number("window_frames")),
        phase_(context, 1) {}

  Port output() const override { return window_.image(); }
  std::vector<StageStep> steps() override {
    return {{"sliding window", [this] { window_.run(phase_.by_rank.front()); }}};
  }

 private:
  mri::SlidingWindow window_;
  SharedPhase phase_;
};

}  // namespace

StageKind cartesian_stage() {
  StageKind kind = nlinv_stage();
  kind.name = "cartesian";
  kind.create = create_cartesian_stage;
  std::erase_if(kind.settings, [](const Setting& setting) { return setting.name == "solver_fov"; });
  return kind;
}

StageKind sliding_window_stage() {
  return {"sliding-window",
          PortType::kKspace,
          PortType::kComplexImage,
          {{"window_frames",
            "5",
            {},
            Numbers{1, 100, true}.in("frames"),
            "Frames whose samples make one image."}},
          create_stage<SlidingWindowStage>};
}

}  // namespace tactus::protocols
