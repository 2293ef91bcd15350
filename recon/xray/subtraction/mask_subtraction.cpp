#include "recon/xray/subtraction/mask_subtraction.hpp"

#include <algorithm>
#include <vector>

#include "kernels/analysis/team_map.hpp"
#include "kernels/image/render.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/subtraction/edge_kernels.hpp"
#include "kernels/xray/subtraction/mark_kernels.hpp"
#include "kernels/xray/subtraction/mask_kernels.hpp"
#include "kernels/xray/subtraction/match_kernels.hpp"
#include "recon/xray/motion/motion_field.hpp"

namespace tactus::xray {

MaskSubtraction::MaskSubtraction(Stream& stream, ArrayView<const float> live, NoiseModel noise,
                                 const float* coarse_noise, const MaskOptions& options)
    : stream_(stream),
      live_{live.data, live.matrix.width},
      matrix_(live.matrix),
      noise_(noise),
      coarse_noise_(coarse_noise),
      options_(options),
      mask_(stream, live.size()),
      anatomy_(stream, live.size()),
      cell_levels_(stream, OpenField::kMostCells * OpenField::kMostCells),
      open_cells_(stream, OpenField::kMostCells),
      lines_(stream, Blade::kAngles * Blade::kDistances),
      blades_(stream, Blade::kAngles),
      edge_(stream, 1),
      given_motion_(stream, 1),
      samples_(stream, kMatchSamplesAcross * kMatchSamplesAcross),
      match_(stream, std::vector{MaskMatch{.dose = 1,
                                           .moved = {},
                                           .overlap = 1,
                                           .agreement = 1,
                                           .is_outdated = 0,
                                           .outdated_frames = 0}}) {
  constexpr int kLeastSide = 48;
  MaskState state{};
  state.first_frame = options.skipped_frames;
  state.request = options.request;
  state_ = Buffer<MaskState>(stream, std::vector{state});
  if (std::min(matrix_.width, matrix_.height) >= kLeastSide)
    motion_ = std::make_unique<MotionField>(stream, matrix_, noise, coarse_noise, Reference::kMask);
  set_shift();
}

MaskSubtraction::~MaskSubtraction() = default;

void MaskSubtraction::set_options(const MaskOptions& options) {
  options_.request = options.request;
  options_.shutter_below = options.shutter_below;
  options_.shift_px = options.shift_px;
  set_shift();
}

void MaskSubtraction::set_shift() {
  if (!options_.shift_px) return;
  const Displacement back{-options_.shift_px->x, -options_.shift_px->y};
  stream_.copy(given_motion_.data(), &back, sizeof(back));
  stream_.synchronize();
}

MotionGrid MaskSubtraction::motion() const {
  return estimates_motion() ? motion_->grid() : MotionGrid{given_motion_.data(), {1, 1}, 0};
}

Range MaskSubtraction::all_rows() const { return {0, motion_->finest().matrix.height}; }

void MaskSubtraction::update_mask() const {
  map(stream_, 1,
      AdvanceMask{noise_.frame, options_.mask_frames, options_.takes_named_masks, options_.request,
                  state_.data()});
  stream_.when(&state_.data()->takes_frame, [this] {
    render(stream_, matrix_, live_, AverageIntoMask{state_.data(), mask_.data(), matrix_.width});
    find_field();
    map(stream_, matrix_, ContinueField{mask(), matrix_, edge_.data(), {anatomy_.data(), matrix_.width}});
    if (!motion_) return;
    const MotionLevel& binned = motion_->finest();
    map(stream_, binned.matrix,
        MarkClosedPixels{edge_.data(), binned.binning, {motion_->gaps(), binned.matrix.width}});
    motion_->set_reference(mask(), all_rows());
  });
}

void MaskSubtraction::find_field() const {
  // This is lower than for the window, since dark anatomy that is taken for a blade would not be moved.
  constexpr float kCollimatedBelow = 0.03F;
  const OpenField field{SampleGrid::over(matrix_, OpenField::kMostCells), open_cells_.data()};
  const SampleGrid samples = SampleGrid::over(matrix_, 2 * OpenField::kMostCells);
  map(stream_, field.grid.cells, MeasureCells{field.grid.cells, samples, mask(), cell_levels_.data()});
  team_map(stream_, 1, FindOpenField{field, cell_levels_.data(), noise_.frame, kCollimatedBelow, 1});
  reduce(stream_, field.grid.count(), FindFieldCentre{field, edge_.data()});
  if (options_.finds_blades) {
    map(stream_, Extent{Blade::kDistances, Blade::kAngles},
        ScoreBlades{mask(), matrix_, noise_.frame, lines_.data()});
    map(stream_, Blade::kAngles, ChooseBlades{lines_.data(), blades_.data()});
  }
  // The cells' levels are no longer needed, so their memory takes the rays.
  static_assert(FieldEdge::kRays <= OpenField::kMostCells * OpenField::kMostCells);
  float* reaches_px = cell_levels_.data();
  map(stream_, FieldEdge::kRays, TraceFieldEdge{field, mask(), edge_.data(), blades_.data(), reaches_px});
  map(stream_, FieldEdge::kRays, EvenFieldEdge{reaches_px, edge_.data()});
}

void MaskSubtraction::match_mask() const {
  if (motion_) {
    motion_->set_current(live_, all_rows());
    estimates_motion() ? motion_->estimate() : motion_->halve();
  }
  const SampleGrid grid = SampleGrid::over(matrix_, kMatchSamplesAcross);
  map(stream_, grid.count(),
      SampleMatch{grid,
                  live_,
                  {mask_.data(), matrix_},
                  motion(),
                  edge_.data(),
                  motion_ ? motion_->halved() : MotionLevel{},
                  noise_,
                  coarse_noise_,
                  state_.data(),
                  samples_.data()});
  team_map(stream_, 1,
           JudgeMatch{samples_.data(), grid.count(), options_.matches_dose, noise_.frame, state_.data(),
                      match_.data()});
}

void MaskSubtraction::subtract(Range rows, const float* live_variances, const Ratio& ratio) const {
  map(stream_, 1, DescribeRatio{noise_.frame, ratio.frame});
  render(stream_, matrix_, rows, MovedMask{mask(), {anatomy_.data(), matrix_}, motion(), edge_.data()},
         DivideByMask{live_, live_variances, mask(), noise_.frame, state(), match(), options_.shutter_below,
                      ratio.pixels, ratio.variances},
         &noise_.frame->is_held);
  mark(Caption::of("OLD MASK"), &match()->is_outdated, rows, ratio.frame, ratio.pixels);
}

void MaskSubtraction::mark(const Caption& caption, const int* is_wanted, Range rows, const FrameState* frame,
                           StorePixel image) const {
  const MarkImage kernel{caption, matrix_, rows, frame, is_wanted, image};
  map(stream_, kernel.plate(), kernel);
}

}  // namespace tactus::xray
