#include "recon/xray/noise/cosine_shrinkage.hpp"

#include "kernels/image/tile_map.hpp"
#include "kernels/map.hpp"

namespace tactus::xray {
namespace {

enum PhasePlanes : int { kRoots, kShares, kPilot, kPhasePlanes };

/// Leaves room for the margins, and for tiles that reach beyond them.
Extent padded_for_tiles(Extent matrix) {
  using Tile = ShrinkCosines<Shrinkage::kPilot>;
  constexpr int kAround = 2 * PhasePlane::kMargin + dct::kSide;
  return {divide_up(matrix.width + kAround + Tile::kWidth, dct::kSide) * dct::kSide,
          matrix.height + kAround + Tile::kHeight};
}

}  // namespace

CosineShrinkage::CosineShrinkage(Stream& stream, Plane image, const float* variances, Extent matrix,
                                 NoiseModel noise, const NoiseSpectrum* spectrum)
    : stream_(stream),
      image_(image),
      variances_(variances),
      matrix_(matrix),
      noise_(noise),
      spectrum_(spectrum),
      padded_(padded_for_tiles(matrix)),
      planes_(stream, static_cast<std::size_t>(kPhasePlanes) * padded_.area()) {}

PhasePlane CosineShrinkage::plane(int index) const {
  return {planes_.data() + static_cast<std::size_t>(index) * padded_.area(), padded_.width / dct::kSide};
}

template <Shrinkage Pass>
void CosineShrinkage::shrink(Range rows, float strength, float* result) const {
  const ShrinkCosines<Pass> kernel{plane(kRoots), plane(kShares), plane(kPilot), noise_, spectrum_,
                                   strength,      matrix_,        rows,          result};
  tile_map(stream_, kernel.tiles(), kernel);
}

void CosineShrinkage::run(Range rows, float strength, bool is_quick, float* result) const {
  if (rows.empty()) return;
  map(stream_, Extent{divide_up(matrix_.width + 2 * kReach, dct::kSide), rows.size() + 2 * kReach},
      StoreRoots{image_, variances_, matrix_, noise_.frame, rows.begin, plane(kRoots), plane(kShares)});
  if (is_quick) return shrink<Shrinkage::kPilotAsResult>(rows, strength, result);
  shrink<Shrinkage::kPilot>({rows.begin - dct::kSide, rows.end + dct::kSide}, strength, nullptr);
  shrink<Shrinkage::kResult>(rows, strength, result);
}

}  // namespace tactus::xray
