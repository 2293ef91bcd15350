// The stages of nonlinear inversion. Where a frame's encodings are solved together, the stage of the first
// one solves, and each encoding's stage puts out its own slice or set.
#include <algorithm>

#include "protocols/stages/mri/nlinv_settings.hpp"
#include "protocols/stages/mri/reconstruction_parts.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/image_queue.hpp"
#include "recon/mri/nlinv.hpp"
#include "recon/mri/overhang.hpp"
#include "recon/mri/ring_weights.hpp"

namespace tactus::protocols {
namespace {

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

/// Which encodings of a frame one solver takes.
enum class Coupling { kOneEncoding, kSlices, kSets };

/// Takes a frame from its samples to the solver's images.
class Inversion {
 public:
  Inversion(const StageContext& context, Coupling coupling)
      : plane_(context.calibration.part<PlaneGrid>(context.name, context)),
        grid_(plane_->grid()),
        reference_(reference_gridding(context, coupling, grid_)),
        gridding_(imaging_gridding(context, coupling, grid_)),
        solver_(context.group, gridding_.output(), grid_,
                nlinv_options(context.settings, context.first_encoding().is_interleaved),
                window_frames_of(context.settings),
                reference_ ? reference_->output() : std::vector<mri::GriddedFrame>()) {}

  const mri::ImageGrid& grid() const { return grid_; }
  bool holds_body() const { return plane_->grid().support == grid_.support; }
  /// Returns null if the frames tell their own sensitivities.
  mri::ToeplitzGridding* reference() { return reference_.get(); }
  mri::ToeplitzGridding& gridding() { return gridding_; }
  mri::Nlinv& solver() { return solver_; }

 private:
  static int count_encodings(const StageContext& context, bool takes_all) {
    return takes_all ? static_cast<int>(context.ports_of_encodings.size()) : 1;
  }
  static const io::KspaceFrame& first_frame(const StageContext& context, int offset) {
    return std::get<io::KspaceFrame>(context.first_frame).encoding(context.encoding + offset);
  }

  /// Each slice has coils of its own, while sets share those of the first.
  static std::unique_ptr<mri::ToeplitzGridding> reference_gridding(const StageContext& context,
                                                                   Coupling coupling,
                                                                   const mri::ImageGrid& grid) {
    std::vector<mri::WeightedKspace> inputs;
    for (int offset = 0; offset < count_encodings(context, coupling == Coupling::kSlices); ++offset) {
      const Kspace* reference = first_frame(context, offset).reference.get();
      if (reference == nullptr) return nullptr;
      inputs.push_back(
          {kspace_input(context, offset).reference(), mri::reference_ring_weights(*reference, grid.matrix)});
    }
    return std::make_unique<mri::ToeplitzGridding>(context.group, inputs, grid);
  }

  static mri::ToeplitzGridding imaging_gridding(const StageContext& context, Coupling coupling,
                                                const mri::ImageGrid& grid) {
    std::vector<mri::WeightedKspace> inputs(count_encodings(context, coupling != Coupling::kOneEncoding));
    for (int offset = 0; offset < std::ssize(inputs); ++offset) {
      inputs[offset] = {kspace_input(context, offset).imaging(),
                        mri::ring_weights(first_frame(context, offset).kspace, grid.matrix)};
    }
    using enum mri::ToeplitzGridding::Inputs;
    return {context.group, inputs, grid, coupling == Coupling::kSlices ? kPartitions : kSets};
  }

  std::shared_ptr<const PlaneGrid> plane_;
  mri::ImageGrid grid_;
  std::unique_ptr<mri::ToeplitzGridding> reference_;
  mri::ToeplitzGridding gridding_;
  mri::Nlinv solver_;
};

class NlinvStage final : public Stage {
 public:
  NlinvStage(const StageContext& context, Coupling coupling)
      : Stage(context),
        settings_(context.settings),
        map_(coupling == Coupling::kOneEncoding ? 0 : context.encoding),
        slice_(coupling == Coupling::kSlices ? map_ : 0),
        is_interleaved_(context.first_encoding().is_interleaved),
        reference_lines_(reference_lines_of(context.first_encoding())),
        inversion_(solves() ? std::make_shared<Inversion>(context, coupling)
                            : dynamic_cast<const NlinvStage&>(*context.stage_of_first_encoding).inversion_),
        grid_(inversion_->grid()),
        sampling_(context),
        phase_(context, context.group.size(), slice_),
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
    if (solves()) {
      if (inversion_->reference() != nullptr)
        add_step("reference", [this] {
          if (!holds_reference_) inversion_->reference()->run();
        });
      add_step("gridding", [this] { inversion_->gridding().run(); });
      StageStep& step = add_step("nonlinear inversion", [this] { solve(&mri::Nlinv::run); });
      step.enqueue_cut = [this] { solve(&mri::Nlinv::run_cut); };
    } else {
      add_step("coil combination", [this] { combine_coils(); });
    }
    output_ = ComplexImage{images_.output(), &coil_maps_};
  }

  bool accepts(const io::Frame& frame) const override {
    // The reference's window suits about as many lines as it began with.
    const int lines = reference_lines_of(own_encoding(frame));
    return inversion_->holds_body() && lines <= 2 * reference_lines_ && 2 * lines >= reference_lines_ &&
           sampling_.suits(own_encoding(frame).kspace);
  }

  bool prepare(const io::Frame& frame) override {
    if (!solves()) return false;
    // The frame that a new set-up runs first has no reference, and leaves nothing to start from.
    if (!std::exchange(has_begun_, true) && inversion_->reference() != nullptr) inversion_->solver().forget();
    const bool begins_to_hold = !holds_reference_ && inversion_->reference() != nullptr &&
                                images_begun_ >= settings_.number("reference_frames").value_or(INFINITY);
    holds_reference_ |= begins_to_hold;
    if (is_interleaved_ == own_encoding(frame).is_interleaved) return begins_to_hold;
    is_interleaved_ = !is_interleaved_;
    retune(settings_);
    return true;
  }

  /// Frames are counted here, since `prepare` may see one several times.
  void begin_image(const io::FrameLabel& /*label*/) override { images_begun_ += has_begun_ ? 1 : 0; }

  void put_out(int later_frames) override {
    images_.put_out(later_frames);
    coil_maps_.put_out(later_frames);
  }
  bool uses_group() const override { return true; }
  void retune(const Settings& settings) override {
    settings_ = settings;
    if (solves()) inversion_->solver().set_options(nlinv_options(settings_, is_interleaved_));
  }

  void report(Findings& findings) const override {
    findings["solver_fov"] = std::max(1.0 * grid_.support.width / grid_.matrix.width,
                                      1.0 * grid_.support.height / grid_.matrix.height);
    findings["solver_grid"] = grid_.size;
    const InversionState state = inversion_->solver().state();
    findings["cold_starts"] = state.cold_starts;
    findings["relative_noise"] = static_cast<double>(state.noise / kDataLevel);
  }

 private:
  bool solves() const { return map_ == 0; }

  void solve(void (mri::Nlinv::*run)()) {
    (inversion_->solver().*run)();
    combine_coils();
  }

  void combine_coils() {
    mri::Nlinv& solver = inversion_->solver();
    images_.shift();
    for (int age = 0; age <= images_.lookahead_frames(); ++age) {
      // The sensitivities are smooth, so ρ lacks the frequencies that the data lack.
      if (partial_fourier_) partial_fourier_->complete_images(solver.object(age, map_), completed_);
      solver.combine_coils(partial_fourier_ ? completed_ : solver.object(age, map_), age, phase_.by_rank,
                           images_.entry(age), slice_);
    }
    coil_maps_.take_frame(solver, phase_.by_rank, slice_);
  }

  Settings settings_;
  int map_;  ///< is the solver's slice or set that this stage puts out
  int slice_;
  bool is_interleaved_;
  int reference_lines_;
  bool has_begun_ = false;
  std::int64_t images_begun_ = 0;
  bool holds_reference_ = false;
  std::shared_ptr<Inversion> inversion_;
  mri::ImageGrid grid_;
  OneSidedSampling sampling_;
  std::optional<mri::PartialFourier> partial_fourier_;
  ArrayView<Complex> completed_;
  SharedPhase phase_;
  mri::ImageQueue images_;
  mri::CoilMaps coil_maps_;
};

std::unique_ptr<Stage> create_nlinv_stage(const StageContext& context) {
  const bool has_slices = !context.scan.simultaneous_slices_mm.empty();
  return std::make_unique<NlinvStage>(context, has_slices ? Coupling::kSlices : Coupling::kOneEncoding);
}

}  // namespace

std::unique_ptr<Stage> create_joint_sets_stage(const StageContext& context) {
  if (!context.scan.simultaneous_slices_mm.empty())
    throw Error("the sets of simultaneous slices cannot be solved together; use the protocol nlinv");
  return std::make_unique<NlinvStage>(context, Coupling::kSets);
}

StageKind nlinv_stage() {
  return {.name = "nlinv",
          .summary =
              "It estimates the image and the coils' sensitivities together by nonlinear inversion, starting "
              "from the frame before.",
          .input = PortType::kKspace,
          .output = PortType::kComplexImage,
          .create = create_nlinv_stage,
          .settings = nlinv_settings(),
          .lookahead_frames = lookahead_frames_of,
          .splits_coils = true,
          .unfolds = true};
}

}  // namespace tactus::protocols
