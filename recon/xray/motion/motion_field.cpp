#include "recon/xray/motion/motion_field.hpp"

#include <algorithm>

#include "kernels/analysis/team_map.hpp"
#include "kernels/map.hpp"
#include "kernels/xray/motion/whole_motion_kernels.hpp"

namespace tactus::xray {

MotionField::MotionField(Stream& stream, Extent matrix, NoiseModel noise, const float* coarse_noise,
                         Reference reference)
    : stream_(stream), matrix_(matrix), noise_(noise), coarse_noise_(coarse_noise), reference_(reference) {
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
  if (reference != Reference::kMask) return;
  gaps_ = Buffer<float>(stream, finest().matrix.area());
  shift_scores_ = Buffer<float>(stream, (kMostSearchSide + 1) * (kMostSearchSide + 1));
  whole_ = Buffer<WholeMotion>(stream, 1);
}

void MotionField::bin(Plane image, float* binned, Range rows) const {
  const int width = finest().matrix.width;
  map(stream_, Extent{width, rows.size()},
      BinToOctaves{
          image, matrix_, finest().binning, noise_.frame, {binned, width}, rows.begin, gaps_.data()});
}

void MotionField::halve() const {
  for (int level = 1; level < tree_.image_levels; ++level)
    map(stream_, tree_.images[level].matrix, HalveLevel{tree_.images[level - 1], tree_.images[level]});
}

void MotionField::estimate() const {
  halve();
  if (reference_ == Reference::kMask) return estimate_for_mask();
  // A level joins once the field is good to about one of its pixels.
  MotionGrid known{};
  for (int level = tree_.image_levels - 1; level >= 0; --level) {
    const MeasurePatches<false> measure{tree_, level, known, noise_, coarse_noise_, patches_.data()};
    map(stream_, measure.count(), measure);
    solve(level);
    known = grid();
  }
}

void MotionField::estimate_for_mask() const {
  const auto is_searchable = [&](int level) {
    return std::max(tree_.images[level].matrix.width, tree_.images[level].matrix.height) <= kMostSearchSide;
  };
  int top = 0;
  while (top + 1 < tree_.image_levels && !is_searchable(top)) ++top;
  const ShiftRange range{is_searchable(top) ? tree_.images[top] : MotionLevel{}};
  if (is_searchable(top)) team_map(stream_, range.rows(), ScoreShifts{range, shift_scores_.data()});
  team_map(stream_, 1,
           ChooseShift{range, shift_scores_.data(), tree_.nodes[1].area(), field_.data(), whole_.data()});
  // The first level may have far to go, so it comes twice. The tree's windows flatten a curved field, which a
  // second pass on the last level makes up for.
  for (int step = top + 1; step >= -1; --step) {
    const int level = std::clamp(step, 0, top);
    const MeasurePatches<true> measure{tree_, level, grid(), noise_, coarse_noise_, patches_.data()};
    map(stream_, measure.count(), measure);
    if (step >= 0)
      reduce(stream_, measure.count(), FitWholeMotion{tree_, level, matrix_, patches_.data(), whole_.data()});
    solve(level, step < 0);
  }
}

void MotionField::solve(int finest_level, bool refines) const {
  team_map(stream_, 1,
           SolveMotion{tree_, finest_level, static_cast<float>(reach_px()), patches_.data(), field_.data(),
                       whole_.data(), refines});
}

}  // namespace tactus::xray
