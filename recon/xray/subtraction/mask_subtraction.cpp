#include "recon/xray/mask_subtraction.hpp"

#include <algorithm>
#include <tuple>

#include "kernels/image/render.hpp"
#include "kernels/map.hpp"

namespace tactus::xray {

MaskSubtraction::MaskSubtraction(Stream& stream, ArrayView<const float> live, const FrameState* frame,
                                 const MaskOptions& options)
    : stream_(stream),
      live_{live.data, live.matrix.width},
      matrix_(live.matrix),
      frame_(frame),
      options_(options),
      mask_(stream, live.size()),
      ratio_(stream, live.size()),
      resampling_(stream, 1) {
  MaskState state{};
  if (options.shift_px) std::tie(state.shift_x, state.shift_y) = *options.shift_px;
  if (!options.shift_px || options.matches_dose) build_pyramid();
  state_ = Buffer<MaskState>(stream, std::vector{state});
}

void MaskSubtraction::set_options(const MaskOptions& options) {
  options_.shutter_below = options.shutter_below;
  if (std::exchange(options_.shift_px, options.shift_px) == options.shift_px || !options.shift_px) return;
  stream_.copy(&state_.data()->shift_x, &options.shift_px->first, sizeof(float));
  stream_.copy(&state_.data()->shift_y, &options.shift_px->second, sizeof(float));
  stream_.synchronize();
}

void MaskSubtraction::build_pyramid() {
  constexpr int kFinestSide = 512;
  constexpr int kCoarsestSide = 24;
  const int finest_binning = std::max(2, divide_up(std::max(matrix_.width, matrix_.height), kFinestSide));
  for (int binning = finest_binning; std::min(matrix_.width, matrix_.height) / binning >= kCoarsestSide;
       binning *= 2) {
    const Extent matrix{matrix_.width / binning, matrix_.height / binning};
    float* memory = pyramid_memory_.emplace_back(stream_, 2 * matrix.area()).data();
    pyramid_.push_back({matrix, binning, memory, memory + matrix.area()});
  }
}

void MaskSubtraction::update_mask() const {
  map(stream_, 1,
      AdvanceMask{frame_, options_.skipped_frames, options_.mask_frames, options_.takes_named_masks,
                  !options_.shift_px, state_.data()});
  render(stream_, matrix_, live_, AverageIntoMask{state_.data(), mask_.data(), matrix_.width},
         &state_.data()->keeps_mask);
}

void MaskSubtraction::match_mask() const {
  constexpr int kStepsOfLevel = 3;
  constexpr int kSamplesPerSide = 160;
  const float most_shift = 0.1F * std::min(matrix_.width, matrix_.height);
  map(stream_, pyramid_[0].matrix,
      StartPyramid{matrix_, {mask_.data(), matrix_.width}, live_, frame_, state_.data(), pyramid_[0]});
  for (std::size_t level = 1; level < pyramid_.size(); ++level) {
    map(stream_, pyramid_[level].matrix, HalvePyramid{pyramid_[level - 1], pyramid_[level]});
  }
  for (std::size_t coarser = 0; coarser < pyramid_.size(); ++coarser) {
    const PyramidLevel& level = pyramid_[pyramid_.size() - 1 - coarser];
    const SampleGrid grid = SampleGrid::over(level.matrix, kSamplesPerSide);
    const RefineShift refine{level, grid, most_shift, options_.shift_px ? 0.0F : 1.0F, frame_, state_.data()};
    const int steps = coarser == 0 ? 2 * kStepsOfLevel : kStepsOfLevel;  // the first may have far to go
    for (int step = 0; step < steps; ++step) reduce(stream_, grid.count(), refine);
  }
}

void MaskSubtraction::subtract() const {
  const MaskResampling* resampling = resampling_.data();
  map(stream_, 2, PlanResampling{state_.data(), options_.matches_dose, resampling_.data()});
  const ShiftedMask mask = ShiftedByWholePixels{{mask_.data(), matrix_.width}, matrix_, resampling} |
                           ShiftByTheRest<0>{resampling} | ShiftByTheRest<1>{resampling};
  render(stream_, matrix_, mask,
         DivideByMask{live_,
                      {mask_.data(), matrix_.width},
                      resampling,
                      state_.data(),
                      options_.shutter_below,
                      {ratio_.data(), matrix_.width}},
         &frame_->is_held);
}

}  // namespace tactus::xray
