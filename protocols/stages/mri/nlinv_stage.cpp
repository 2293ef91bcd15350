// The stage of nonlinear inversion.
#include <fmt/core.h>

#include <algorithm>

#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/mri/stage_kinds.hpp"
#include "recon/mri/nlinv.hpp"
#include "recon/mri/overhang.hpp"
#include "recon/mri/ring_weights.hpp"

namespace tactus::protocols {
namespace {

std::vector<Setting> nlinv_settings() {
  const mri::NlinvOptions defaults;
  const auto setting = [](const char* name, auto value, Numbers numbers, const char* meaning) {
    return Setting{name, fmt::format("{}", value), {}, numbers, meaning};
  };
  return {setting("newton_steps", defaults.newton_steps, {1, 20, true},
                  "Newton steps of a frame; alpha halves with each."),
          setting("cg_iterations", defaults.cg_iterations, {1, 100, true},
                  "Conjugate-gradient iterations in each of them."),
          setting("alpha", defaults.alpha, {1e-6, 1},
                  "Regularization. More gives less noise, and more blur and lag."),
          {"damping",
           "auto",
           {"auto"},
           Numbers{0, 1},
           "The share of the last frame that the next is pulled towards. auto is 0.9, or 1 for interleaved "
           "lines."},
          setting("cold_newton_steps", defaults.cold_newton_steps, {2, 20, true},
                  "Further Newton steps of a cold start."),
          setting("cold_cg_iterations", defaults.cold_cg_iterations, {1, 100, true},
                  "Conjugate-gradient iterations in each of them."),
          setting("restart_misfit", defaults.restart_misfit, {0, 1000},
                  "Start cold when the last frame misses this share of the data, and twice the usual share."),
          setting("edge_smoothing", defaults.edge_smoothing, {0, 1000},
                  "Weight of edge-preserving smoothing, relative to alpha."),
          setting("edge_height", defaults.edge_height, {0.01, 100},
                  "Steps above this many times the typical one count as edges."),
          {"solver_fov",
           "auto",
           {"auto"},
           Numbers{1, 2}.in("fields of view"),
           "Where there may be signal, in fields of view. auto goes by how far the spokes show the body."},
          {"partial_fourier",
           "auto",
           {"auto", "complete", "zero-fill"},
           {},
           "What stands in for the side of Cartesian k-space that was not measured. auto completes it, "
           "unless the scan has sets."}};
}

mri::NlinvOptions nlinv_options(const Settings& settings, bool is_interleaved) {
  mri::NlinvOptions options;
  const auto read = [&](const char* name, auto& field) { field = *settings.number(name); };
  read("newton_steps", options.newton_steps);
  read("cg_iterations", options.cg_iterations);
  read("alpha", options.alpha);
  // What interleaved frames leave open, the next ones measure. If it faded meanwhile, the image would
  // flicker.
  options.damping = settings.number("damping").value_or(is_interleaved ? 1 : options.damping);
  options.starts_from_reference = is_interleaved;
  read("cold_newton_steps", options.cold_newton_steps);
  read("cold_cg_iterations", options.cold_cg_iterations);
  read("restart_misfit", options.restart_misfit);
  read("edge_smoothing", options.edge_smoothing);
  read("edge_height", options.edge_height);
  return options;
}

std::vector<std::string> changeable_in_nlinv(const Settings& settings) {
  std::vector<std::string> names = settings.names();
  std::erase(names, "solver_fov");
  std::erase(names, "partial_fourier");
  return names;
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
      : encoding_(context.encoding),
        settings_(context.settings),
        is_interleaved_(context.first_encoding().is_interleaved),
        plane_(context.calibration.part<PlaneGrid>(context.name, context)),
        grid_(plane_->grid()),
        reference_lines_(reference_lines_of(context.first_encoding())),
        reference_(reference_gridding(context, grid_)),
        gridding_(context.group, kspace_input(context).imaging(), grid_,
                  mri::ring_weights(context.first_kspace(), grid_.matrix)),
        nlinv_(context.group, gridding_.output(), grid_, nlinv_options(settings_, is_interleaved_),
               reference_ ? reference_->output() : std::vector<mri::GriddedFrame>()),
        sampling_(context),
        phase_(context, context.group.size()),
        image_(context.stream, grid_.matrix.area()) {
    if (!sampling_.span()) return;
    const auto cell = [&](int pixels) { return static_cast<float>(pixels) / static_cast<float>(grid_.size); };
    partial_fourier_.emplace(context.stream, *sampling_.span(), grid_.square(),
                             KPoint{cell(grid_.matrix.width), cell(grid_.matrix.height)}, 1);
    completed_ = Buffer<Complex>(context.stream, grid_.size * grid_.size);
  }

  Port output() const override { return ComplexImage{image_.data(), grid_.matrix}; }

  std::vector<StageStep> steps() override {
    const auto solve = [this](void (mri::Nlinv::*run)()) {
      return [this, run] {
        (nlinv_.*run)();
        combine_coils();
      };
    };
    std::vector<StageStep> steps{
        {"gridding", [this] { gridding_.run(); }},
        {"nonlinear inversion", solve(&mri::Nlinv::run), solve(&mri::Nlinv::run_cut)}};
    if (reference_) steps.insert(steps.begin(), {"reference", [this] { reference_->run(); }});
    return steps;
  }

  bool accepts(const io::Frame& frame) const override {
    // The reference's window suits about as many lines as it began with.
    const int lines = reference_lines_of(own_encoding(frame));
    return plane_->grid().support == grid_.support && lines <= 2 * reference_lines_ &&
           2 * lines >= reference_lines_ && sampling_.suits(frame);
  }

  bool prepare(const io::Frame& frame) override {
    // The frame that a new set-up runs first has no reference, and leaves nothing to start from.
    if (!std::exchange(has_begun_, true) && reference_) nlinv_.forget();
    if (is_interleaved_ == own_encoding(frame).is_interleaved) return false;
    is_interleaved_ = !is_interleaved_;
    retune(settings_);
    return true;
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
    findings["cold_starts"] = nlinv_.cold_starts();
  }

 private:
  const io::KspaceFrame& own_encoding(const io::Frame& frame) const {
    return std::get<io::KspaceFrame>(frame).encoding(encoding_);
  }

  void combine_coils() {
    ArrayView<const Complex> object = nlinv_.object();
    if (partial_fourier_) {
      // The sensitivities are smooth, so ρ lacks the frequencies that the data lack.
      partial_fourier_->complete_images(object, {completed_.data(), grid_.square()});
      object.data = completed_.data();
    }
    nlinv_.combine_coils(object, phase_.by_rank, {image_.data(), grid_.matrix});
  }

  int encoding_;
  Settings settings_;
  bool is_interleaved_;
  bool has_begun_ = false;
  std::shared_ptr<const PlaneGrid> plane_;
  mri::ImageGrid grid_;
  int reference_lines_;
  std::unique_ptr<mri::ToeplitzGridding> reference_;  ///< null if the frames tell their own sensitivities
  mri::ToeplitzGridding gridding_;
  mri::Nlinv nlinv_;
  OneSidedSampling sampling_;
  std::optional<mri::PartialFourier> partial_fourier_;
  Buffer<Complex> completed_;
  SharedPhase phase_;
  Buffer<Complex> image_;
};

}  // namespace

StageKind nlinv_stage() {
  return {.name = "nlinv",
          .input = PortType::kKspace,
          .output = PortType::kComplexImage,
          .settings = nlinv_settings(),
          .create = create_stage<NlinvStage>,
          .changeable = changeable_in_nlinv,
          .splits_coils = true,
          .unfolds = true};
}

}  // namespace tactus::protocols
