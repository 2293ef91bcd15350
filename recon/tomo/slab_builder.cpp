#include "recon/tomo/slab_builder.hpp"

#include <algorithm>

#include "kernels/yielding_map.hpp"

namespace tactus::tomo {
namespace {

int voxels_of(const Slab& slab) { return slab.plane.area() * slab.slices.size(); }

}  // namespace

SlabBuilder::SlabBuilder(Stream& stream, const ReconstructionPlan& plan, const Calibration& calibration,
                         bool has_floats, Range slices)
    : stream_(stream),
      plan_(plan),
      loader_(stream, calibration, has_floats, plan.batch_views()),
      corrector_(stream, plan, plan.batch_views()),
      backprojector_(stream, plan),
      integrals_(stream, plan.matrix.area() * plan.batch_views()),
      voxels_(stream, plan.plane().area() * slices.size()),
      coverage_(stream, plan.depth_axis ? plan.plane().area() * slices.size() : 0),
      middle_(stream, (plan.plane().width + plan.plane().height) * slices.size()),
      slab_{voxels_.data(), plan.plane(), slices} {
  voxels_.clear();
}

std::size_t SlabBuilder::device_bytes(const ReconstructionPlan& plan, const Calibration& calibration,
                                      int slices) {
  const Extent plane = plan.plane();
  const std::size_t slice_bytes =
      sizeof(float) * (plane.area() * (plan.depth_axis ? 2 : 1) + plane.width + plane.height);
  return slice_bytes * slices + sizeof(float) * plan.matrix.area() * plan.batch_views() +
         ViewLoader::device_bytes(calibration, plan.batch_views()) +
         ViewCorrector::device_bytes(plan, plan.batch_views()) + Backprojector::device_bytes(plan);
}

void SlabBuilder::add(int first, std::span<const SharedCounts> counts) {
  const Vec3<int> size{slab_.plane.width, slab_.plane.height, slab_.slices.size()};
  std::vector<int> views;
  std::vector<ViewLoader::View> batch;
  for (int index = 0; index < std::ssize(counts); ++index) {
    if (plan_.window.reaches(plan_.projections[first + index], 0, 0, slab_.slices.begin, size)) {
      views.push_back(first + index);
      batch.push_back({counts[index].view, plan_.air[first + index]});
    }
    if (views.empty() || (std::ssize(views) < plan_.batch_views() && index + 1 < std::ssize(counts)))
      continue;
    const ArrayView<float> integrals{integrals_.data(), plan_.matrix, static_cast<int>(views.size())};
    loader_.load(batch, integrals);
    corrector_.apply(views, integrals);
    backprojector_.filter(views, integrals);
    backprojector_.add(views, slab_);
    views.clear();
    batch.clear();
  }
}

void SlabBuilder::copy_to(MiddleSlices& slices) {
  const auto [width, height] = slab_.plane;
  if (const int middle = plan_.grid.size[2] / 2; slab_.slices.contains(middle))
    stream_.copy_in_gaps(slices.axial.data(), voxels_.data() + (middle - slab_.slices.begin) * width * height,
                         sizeof(float) * width * height);
  const Extent extent{width + height, slab_.slices.size()};
  yielding_map(stream_, extent, TakeMiddle{slab_, middle_.data()});
  std::vector<float> rows(extent.area());
  stream_.copy_in_gaps(rows.data(), middle_.data(), sizeof(float) * rows.size());
  for (int row = 0; row < extent.height; ++row) {
    std::copy_n(&rows[row * extent.width], width, &slices.coronal[(slab_.slices.begin + row) * width]);
    std::copy_n(&rows[row * extent.width + width], height,
                &slices.sagittal[(slab_.slices.begin + row) * height]);
  }
}

void SlabBuilder::finish(ArrayView<float> volume) {
  if (plan_.depth_axis) divide_by_coverage();
  deliver(stream_, plan_, slab_, volume);
  corrector_.release();
  backprojector_.release();
}

/// Without this division, there would be a step wherever a view's edge passes.
void SlabBuilder::divide_by_coverage() {
  coverage_.clear();
  std::vector<int> views;
  for (int view = 0; view < plan_.views.count(); ++view) {
    views.push_back(view);
    if (std::ssize(views) < plan_.batch_views() && view + 1 < plan_.views.count()) continue;
    backprojector_.add_coverage(views, {coverage_.data(), slab_.plane, slab_.slices});
    views.clear();
  }
  const auto [width, height, depth] = plan_.grid.size;
  const float middle_depth =
      plan_.projections[plan_.views.count() / 2].depth.at(width / 2, height / 2, depth / 2);
  const float of_half_the_views = plan_.views.count() / (2 * squared(middle_depth));
  yielding_map(stream_, voxels_of(slab_),
               DivideByCoverage{voxels_.data(), coverage_.data(), of_half_the_views});
}

void deliver(Stream& stream, const ReconstructionPlan& plan, const Slab& slab, ArrayView<float> volume) {
  const std::optional<double>& water = plan.options.water_per_mm;
  yielding_map(
      stream, {slab.plane.width, slab.plane.height * slab.slices.size()},
      FinishSlab{slab, plan.field, water ? static_cast<float>(1000 / *water) : 1, water ? -1000.0F : 0});
  float* voxels = volume.checked("the volume", plan.plane(), plan.grid.size[2]);
  stream.copy_in_gaps(voxels + slab.slices.begin * slab.plane.area(), slab.voxels,
                      sizeof(float) * voxels_of(slab));
}

MiddleSlices middle_slices(const Volume& volume) {
  const auto [width, height, depth] = volume.grid.size;
  const auto axial = volume.values.begin() + depth / 2 * width * height;
  MiddleSlices slices{volume.grid, {axial, axial + width * height}, {}, {}};
  for (int k = 0; k < depth; ++k) {
    const float* slice = &volume.values[k * width * height];
    slices.coronal.insert(slices.coronal.end(), slice + height / 2 * width, slice + (height / 2 + 1) * width);
    for (int j = 0; j < height; ++j) slices.sagittal.push_back(slice[j * width + width / 2]);
  }
  return slices;
}

}  // namespace tactus::tomo
