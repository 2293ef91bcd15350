// The stage of nonlinear inversion.
#include <algorithm>

#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/image_queue.hpp"
#include "recon/mri/nlinv.hpp"
#include "recon/mri/overhang.hpp"
#include "recon/mri/ring_weights.hpp"

namespace tactus::protocols {
namespace {

std::vector<Setting> nlinv_settings() {
  const mri::NlinvOptions defaults;
  const auto live = [](const char* name, auto value, const Numbers& numbers, const char* meaning) {
    return Setting::number(name, fmt::format("{}", value), numbers, meaning).live();
  };
  return {
      live("newton_steps", defaults.newton_steps, Numbers::integers(1, 20),
           "Each frame takes this many Newton steps. The motion and the weights are renewed between them."),
      live("cg_iterations", defaults.cg_iterations, Numbers::integers(1, 100),
           "Each Newton step takes this many conjugate-gradient iterations."),
      live("alpha", defaults.alpha, {1e-6, 1},
           "This weighs the regularization. More gives less noise, but more blur and lag."),
      live("damping", defaults.damping, {0, 1},
           "Each frame is pulled towards this share of what the earlier ones predict. Less gives less lag, "
           "but more noise."),
      live("cold_newton_steps", defaults.cold_newton_steps, Numbers::integers(2, 20),
           "A cold start, which has no earlier frame to begin from, takes this many further Newton steps."),
      live("cold_cg_iterations", defaults.cold_cg_iterations, Numbers::integers(1, 100),
           "Each further step of a cold start takes this many conjugate-gradient iterations."),
      live("restart_misfit", defaults.restart_misfit, {0, 1000},
           "The solver starts cold if the last image misses the new data by this share, and by twice the "
           "usual share. At 1000 it never does."),
      live("edge_smoothing", defaults.edge_smoothing, {0, 1000},
           "This weighs edge-preserving smoothing, relative to alpha. It is off at 0."),
      live("edge_height", defaults.edge_height, {0.01, 100},
           "The smoothing keeps steps that exceed this many times the typical step of the noise."),
      Setting::number(
          "window_frames", "1", Numbers::integers(1, mri::ImageQueue::kMostLookaheadFrames + 1).in("frames"),
          "This many of the latest frames are solved together, and at least one more than lookahead_frames."),
      Setting::number("lookahead_frames", "0",
                      Numbers::integers(0, mri::ImageQueue::kMostLookaheadFrames).in("frames"),
                      "An image may use this many later frames of its series, and comes out that much later. "
                      "The last images come out at the scan's end."),
      Setting::number("solver_fov", "auto", Numbers{1, 2}.in("fields of view"),
                      "The solver expects signal in an area this wide. With auto, it goes by how far the "
                      "spokes show the body."),
      Setting::choice("partial_fourier", {"auto", "complete", "zero-fill"},
                      "The side of Cartesian k-space that was not measured is estimated, or left at zero. "
                      "With auto, it is estimated unless the scan has several sets.")};
}

int lookahead_frames_of(const Settings& settings) { return *settings.number("lookahead_frames"); }

int window_frames_of(const Settings& settings) {
  return std::max(static_cast<int>(*settings.number("window_frames")), lookahead_frames_of(settings) + 1);
}

mri::NlinvOptions nlinv_options(const Settings& settings, bool is_interleaved) {
  mri::NlinvOptions options;
  const auto read = [&](const char* name, auto& field) { field = *settings.number(name); };
  read("newton_steps", options.newton_steps);
  read("cg_iterations", options.cg_iterations);
  read("alpha", options.alpha);
  read("damping", options.damping);
  options.starts_from_reference = is_interleaved;
  read("cold_newton_steps", options.cold_newton_steps);
  read("cold_cg_iterations", options.cold_cg_iterations);
  read("restart_misfit", options.restart_misfit);
  read("edge_smoothing", options.edge_smoothing);
  read("edge_height", options.edge_height);
  return options;
}

/// The solver's grid. Its support only grows, so that it does not flicker.
class PlaneGrid final : public CalibrationPart {
 public:
  explicit PlaneGrid(const StageContext& context) : grid_(mri::ImageGrid::around(context.matrix())) {
    // A lattice cannot tell apart what lies beyond its own field of view, and its readouts fold nothing in.
    if (const auto& lattice = context.scan.cartesian) {
      grid_ = mri::ImageGrid::around(context.matrix(), 1, std::max(1 / lattice->y, 1.0F));
    } else if (const std::optional<double> scale = context.settings.number("solver_fov")) {
      grid_ = mri::ImageGrid::around(context.matrix(), *scale, *scale);
    } else {
      grid_ = mri::widened_for_body(grid_, context.calibration_kspace());
      follows_body_ = true;
    }
  }

  const mri::ImageGrid& grid() const { return grid_; }

  void follow(const io::KspaceFrame& frame, Recalibration cause) override {
    if (follows_body_ && cause != Recalibration::kNone) grid_ = mri::widened_for_body(grid_, frame.kspace);
  }

 private:
  mri::ImageGrid grid_;
  bool follows_body_ = false;
};

int reference_lines_of(const io::KspaceFrame& frame) {
  return frame.reference ? frame.reference->readouts() : 0;
}

std::unique_ptr<mri::ToeplitzGridding> reference_gridding(const StageContext& context,
                                                          const mri::ImageGrid& grid) {
  const Kspace* reference = context.first_encoding().reference.get();
  if (reference == nullptr) return nullptr;
  return std::make_unique<mri::ToeplitzGridding>(context.group, kspace_input(context).reference(), grid,
                                                 mri::reference_ring_weights(*reference, grid.matrix));
}

class NlinvStage final : public Stage {
 public:
  explicit NlinvStage(const StageContext& context)
      : Stage(context),
        settings_(context.settings),
        is_interleaved_(context.first_encoding().is_interleaved),
        plane_(context.calibration.part<PlaneGrid>(context.name, context)),
        grid_(plane_->grid()),
        reference_lines_(reference_lines_of(context.first_encoding())),
        reference_(reference_gridding(context, grid_)),
        gridding_(context.group, kspace_input(context).imaging(), grid_,
                  mri::ring_weights(context.first_kspace(), grid_.matrix)),
        nlinv_(context.group, gridding_.output(), grid_, nlinv_options(settings_, is_interleaved_),
               window_frames_of(settings_),
               reference_ ? reference_->output() : std::vector<mri::GriddedFrame>()),
        sampling_(context),
        phase_(context, context.group.size()),
        images_(stream_, grid_.matrix, lookahead_frames_of(settings_)),
        coil_maps_(context.group, grid_.matrix, kspace_input(context).coils, lookahead_frames_of(settings_),
                   grid_.square()) {
    if (sampling_.span()) {
      const auto cell = [&](int pixels) {
        return static_cast<float>(pixels) / static_cast<float>(grid_.size);
      };
      partial_fourier_.emplace(stream_, *sampling_.span(), grid_.square(),
                               KPoint{cell(grid_.matrix.width), cell(grid_.matrix.height)}, 1);
      completed_ = {allocate<Complex>(grid_.square().area()), grid_.square()};
    }
    if (reference_) add_step("reference", [this] { reference_->run(); });
    add_step("gridding", [this] { gridding_.run(); });
    StageStep& inversion = add_step("nonlinear inversion", [this] { solve(&mri::Nlinv::run); });
    inversion.enqueue_cut = [this] { solve(&mri::Nlinv::run_cut); };
    output_ = ComplexImage{images_.output(), &coil_maps_};
  }

  bool accepts(const io::Frame& frame) const override {
    // The reference's window suits about as many lines as it began with.
    const int lines = reference_lines_of(own_encoding(frame));
    return plane_->grid().support == grid_.support && lines <= 2 * reference_lines_ &&
           2 * lines >= reference_lines_ && sampling_.suits(own_encoding(frame).kspace);
  }

  bool prepare(const io::Frame& frame) override {
    // The frame that a new set-up runs first has no reference, and leaves nothing to start from.
    if (!std::exchange(has_begun_, true) && reference_) nlinv_.forget();
    if (is_interleaved_ == own_encoding(frame).is_interleaved) return false;
    is_interleaved_ = !is_interleaved_;
    retune(settings_);
    return true;
  }

  void put_out(int later_frames) override {
    images_.put_out(later_frames);
    coil_maps_.put_out(later_frames);
  }
  bool uses_group() const override { return true; }
  void retune(const Settings& settings) override {
    settings_ = settings;
    nlinv_.set_options(nlinv_options(settings_, is_interleaved_));
  }

  void report(Findings& findings) const override {
    findings["solver_fov"] = std::max(1.0 * grid_.support.width / grid_.matrix.width,
                                      1.0 * grid_.support.height / grid_.matrix.height);
    findings["solver_grid"] = grid_.size;
    const InversionState state = nlinv_.state();
    findings["cold_starts"] = state.cold_starts;
    findings["relative_noise"] = static_cast<double>(state.noise / kDataLevel);
  }

 private:
  void solve(void (mri::Nlinv::*run)()) {
    images_.shift();
    (nlinv_.*run)();
    for (int age = 0; age <= images_.lookahead_frames(); ++age) {
      // The sensitivities are smooth, so ρ lacks the frequencies that the data lack.
      if (partial_fourier_) partial_fourier_->complete_images(nlinv_.object(age), completed_);
      nlinv_.combine_coils(partial_fourier_ ? completed_ : nlinv_.object(age), age, phase_.by_rank,
                           images_.entry(age));
    }
    coil_maps_.take_frame(nlinv_, phase_.by_rank);
  }

  Settings settings_;
  bool is_interleaved_;
  bool has_begun_ = false;
  std::shared_ptr<const PlaneGrid> plane_;
  mri::ImageGrid grid_;
  int reference_lines_;
  std::unique_ptr<mri::ToeplitzGridding> reference_;  ///< is null if the frames tell their own sensitivities
  mri::ToeplitzGridding gridding_;
  mri::Nlinv nlinv_;
  OneSidedSampling sampling_;
  std::optional<mri::PartialFourier> partial_fourier_;
  ArrayView<Complex> completed_;
  SharedPhase phase_;
  mri::ImageQueue images_;
  mri::CoilMaps coil_maps_;
};

}  // namespace

StageKind nlinv_stage() {
  return {.name = "nlinv",
          .summary =
              "It estimates the image and the coils' sensitivities together by nonlinear inversion, starting "
              "from the frame before.",
          .input = PortType::kKspace,
          .output = PortType::kComplexImage,
          .create = create_stage<NlinvStage>,
          .settings = nlinv_settings(),
          .lookahead_frames = lookahead_frames_of,
          .splits_coils = true,
          .unfolds = true};
}

}  // namespace tactus::protocols
