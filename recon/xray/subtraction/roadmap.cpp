#include "recon/xray/subtraction/roadmap.hpp"

#include "kernels/image/render.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/subtraction/roadmap_kernels.hpp"

namespace tactus::xray {

Roadmap::Roadmap(const MaskSubtraction& subtraction, const RoadmapOptions& options)
    : subtraction_(subtraction),
      stream_(subtraction.stream_),
      matrix_(subtraction.matrix_),
      options_(options),
      grid_(SampleGrid::over(matrix_, 16 * WatchInjection::kBlockSide)),
      state_(stream_, 1),
      samples_(stream_, grid_.count()),
      opacity_(stream_, matrix_.area()),
      peaks_(stream_, matrix_.area()),
      fullest_(stream_, matrix_.area()),
      map_(stream_, matrix_.area()) {}

void Roadmap::update() const {
  map(stream_, 1,
      AdvanceRoadmap{subtraction_.noise_.frame, subtraction_.state(), subtraction_.match(), state_.data()});
  stream_.when(&state_.data()->takes_frame, [this] { take_frame(); });
}

void Roadmap::take_frame() const {
  const OpacityInMask in_mask{{subtraction_.live_.pixels, matrix_},
                              subtraction_.mask(),
                              subtraction_.motion(),
                              subtraction_.edge_.data(),
                              subtraction_.state(),
                              subtraction_.match(),
                              subtraction_.options_.shutter_below};
  render(stream_, matrix_, in_mask | LocalMean{}, StorePixel{opacity_.data(), matrix_.width});
  const OpacityImage opacity{
      {opacity_.data(), matrix_.width}, matrix_, in_mask.mask, in_mask.state, options_.faintest_vessel};
  map(stream_, grid_.cells, SampleOpacity{opacity, grid_, state(), samples_.data()});
  const WatchInjection watch{samples_.data(), grid_.cells, options_.fill_frames, state_.data()};
  reduce(stream_, watch.blocks(), watch);
  map(stream_, matrix_, UpdateMap{opacity, state(), peaks_.data(), fullest_.data(), map_.data()});
}

void Roadmap::draw(Range rows, float brightness, StorePixel image) const {
  const FrameState* frame = subtraction_.noise_.frame;
  render(stream_, matrix_, rows,
         LiveWithVessels{subtraction_.live_,
                         {map_.data(), matrix_.width},
                         matrix_,
                         subtraction_.motion(),
                         state(),
                         brightness},
         image, &frame->is_held);
  subtraction_.mark(Caption::of("NO MAP"), &state()->is_hidden, rows, frame, image);
  subtraction_.mark(Caption::of("ONE PHASE"), &state()->shows_one_phase, rows, frame, image);
}

}  // namespace tactus::xray
