#include "recon/xray/motion/motion_field.hpp"

#include <algorithm>

#include "kernels/analysis/team_map.hpp"
#include "kernels/map.hpp"

namespace tactus::xray {

MotionField::MotionField(Stream& stream, Extent matrix, NoiseModel noise, const float* coarse_noise)
    : stream_(stream), matrix_(matrix), noise_(noise), coarse_noise_(coarse_noise) {
  constexpr int kLeastSide = 12;
  const int longer_side = std::max(matrix.width, matrix.height);
  int binning = std::max(2, divide_up(longer_side, kPatchSide * kMostPatchesAcross));
  for (int& level = tree_.levels; level < 2 || tree_.nodes[level - 1].area() > 1; ++level, binning *= 2) {
    const Extent binned{divide_up(matrix.width, binning), divide_up(matrix.height, binning)};
    tree_.nodes[level] = {divide_up(binned.width, kPatchSide), divide_up(binned.height, kPatchSide)};
    tree_.first_node[level + 1] = tree_.first_node[level] + tree_.nodes[level].area();
    if (level > 0 && std::min(binned.width, binned.height) < kLeastSide) continue;
    float* pixels = levels_.emplace_back(stream, 2 * binned.area()).data();
    tree_.images[tree_.image_levels++] = {binned, binning, pixels, pixels + binned.area()};
  }
  patches_ = Buffer<NormalEquations>(stream, tree_.first_node[tree_.image_levels]);
  field_ = Buffer<Displacement>(stream, tree_.nodes[1].area());
}

void MotionField::bin(Plane image, float* binned, Range rows) const {
  const int width = finest().matrix.width;
  map(stream_, Extent{width, rows.size()},
      BinToOctaves{image, matrix_, finest().binning, noise_.frame, {binned, width}, rows.begin});
}

void MotionField::estimate() const {
  for (int level = 1; level < tree_.image_levels; ++level)
    map(stream_, tree_.images[level].matrix, HalveLevel{tree_.images[level - 1], tree_.images[level]});
  // A level joins once the field is good to about one of its pixels.
  MotionGrid known{};
  for (int level = tree_.image_levels - 1; level >= 0; --level) {
    const MeasurePatches measure{tree_, level, known, noise_, coarse_noise_, patches_.data()};
    map(stream_, measure.count(), measure);
    team_map(stream_, 1,
             SolveMotion{tree_, level, static_cast<float>(reach_px()), patches_.data(), field_.data()});
    known = grid();
  }
}

}  // namespace tactus::xray
