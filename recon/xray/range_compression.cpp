#include "recon/xray/range_compression.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/analysis/team_map.hpp"
#include "kernels/map.hpp"

namespace tactus::xray {
namespace {

/// Cells are about square. With smaller ones than the least, a wire would get a bright rim.
Extent tone_cells(Extent matrix) {
  constexpr double kLeastCellPx = 7;
  const double cell_px =
      std::max(kLeastCellPx, 1.0 * std::max(matrix.width, matrix.height) / ToneGrid::kSide);
  const auto count = [&](int pixels) { return std::max<int>(2, std::lround(pixels / cell_px)); };
  return {count(matrix.width), count(matrix.height)};
}

}  // namespace

RangeCompression::RangeCompression(Stream& stream, ArrayView<const float> image, const FrameState* frame,
                                   const DisplayWindow* window)
    : stream_(stream),
      image_{image.data, image.matrix.width},
      frame_(frame),
      window_(window),
      sample_places_(stream, ToneSamples::kSize),
      curves_(stream, ToneGrid::kSize),
      gain_(stream, 1),
      samples_{image.matrix, tone_cells(image.matrix), sample_places_.data()},
      grid_{samples_.cells, 1.0F * samples_.cells.width / image.matrix.width,
            1.0F * samples_.cells.height / image.matrix.height, curves_.data()} {}

void RangeCompression::run(std::optional<float> gain) const {
  reduce(stream_, samples_.count(),
         MeasureDetail{samples_, image_.pixels, window_, frame_, gain.value_or(0), gain_.data()});
  team_map(stream_, ToneGrid::kKnots, FillToneGrid{sample_places_.data(), gain_.data(), grid_});
}

std::vector<int> RangeCompression::sampled_pixels() const {
  std::vector<int> pixels;
  for (int sample = 0; sample < samples_.count(); ++sample) {
    for (int corner = 0; corner < 4; ++corner) pixels.push_back(samples_.pixel_of(sample, corner));
  }
  return pixels;
}

StoreCompressedGrey RangeCompression::in_front_of(const StoreGrey& store, float enhancement) const {
  return {store, grid_, gain_.data(), image_, enhancement};
}

}  // namespace tactus::xray
