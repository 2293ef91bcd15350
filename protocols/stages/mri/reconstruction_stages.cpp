// The stages from k-space to a complex image that need not iterate.
#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/sliding_window.hpp"

namespace tactus::protocols {
namespace {

class FftStage final : public Stage {
 public:
  FftStage(const StageContext& context, int lookahead_frames)
      : Stage(context),
        spacing_{context.scan.cartesian->x, context.scan.cartesian->y},
        sampling_(context),
        fft_(context.stream, kspace_input(context).imaging(), context.matrix(), spacing_, sampling_.span()),
        phase_(context, 1),
        coil_maps_(context.group, context.matrix(), kspace_input(context).coils, lookahead_frames) {
    // An FFT has no use for later frames, but the protocol expects its images as late as those of nlinv.
    if (lookahead_frames > 0) waiting_.emplace(stream_, context.matrix(), lookahead_frames);
    add_step("fft", [this] {
      fft_.run(phase_.by_rank.front());
      coil_maps_.take_frame(fft_.coil_images(), fft_.image());
      if (!waiting_) return;
      waiting_->shift();
      stream_.copy(waiting_->entry(0).data, fft_.image().data, fft_.image().bytes());
    });
    output_ = ComplexImage{waiting_ ? waiting_->output() : fft_.image(), &coil_maps_};
  }

  void put_out(int later_frames) override {
    if (waiting_) waiting_->put_out(later_frames);
    coil_maps_.put_out(later_frames);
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
  mri::CoilMaps coil_maps_;
  std::optional<mri::ImageQueue> waiting_;
};

std::unique_ptr<Stage> create_cartesian_stage(const StageContext& context) {
  if (!context.scan.cartesian) throw Error("this scan is not Cartesian; use the protocol nlinv or gridding");
  if (context.scan.simultaneous_slices_mm.empty() &&
      mri::is_fully_sampled(context.first_kspace(), context.scan.cartesian->y))
    return std::make_unique<FftStage>(context, *context.settings.number("lookahead_frames"));
  return nlinv_stage().create(context);
}

std::unique_ptr<Stage> create_phase_contrast_stage(const StageContext& context) {
  const auto& frame = std::get<io::KspaceFrame>(context.first_frame);
  bool is_full = context.scan.cartesian && context.scan.simultaneous_slices_mm.empty();
  for (int set = 0; is_full && set < frame.encodings(); ++set)
    is_full = mri::is_fully_sampled(frame.encoding(set).kspace, context.scan.cartesian->y);
  return is_full ? create_cartesian_stage(context) : create_joint_sets_stage(context);
}

class SlidingWindowStage final : public Stage {
 public:
  explicit SlidingWindowStage(const StageContext& context)
      : Stage(context),
        window_(context.stream, kspace_input(context).imaging(), context.matrix(),
                *context.settings.number("window_frames")),
        phase_(context, 1),
        coil_maps_(context.group, context.matrix(), kspace_input(context).coils) {
    if (kspace_input(context).segments.count > 0)
      throw UsageError(
          "gridding cannot correct off-resonance; use the protocol nlinv, or set field_map=none");
    add_step("sliding window", [this] {
      window_.run(phase_.by_rank.front());
      coil_maps_.take_frame(window_.coil_images(), window_.image());
    });
    output_ = ComplexImage{window_.image(), &coil_maps_};
  }

 private:
  mri::SlidingWindow window_;
  SharedPhase phase_;
  mri::CoilMaps coil_maps_;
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

StageKind reconstruction_stage() {
  StageKind kind = nlinv_stage();
  kind.name = "reconstruction";
  kind.summary = "It reconstructs a Cartesian scan as the kind cartesian does, and any other as nlinv does.";
  kind.create = [](const StageContext& context) {
    return context.scan.cartesian ? create_cartesian_stage(context) : nlinv_stage().create(context);
  };
  return kind;
}

StageKind phase_contrast_stage() {
  StageKind kind = nlinv_stage();
  kind.name = "phase-contrast";
  kind.summary =
      "It solves the sets of a frame together, as one image times a phase factor for each further set, and "
      "gives each set's image. Fully sampled Cartesian frames take an FFT. A later stage has to join the "
      "sets.";
  kind.create = create_phase_contrast_stage;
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
