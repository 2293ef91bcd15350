#include "recon/tomo/corrections/view_corrector.hpp"

#include "kernels/yielding_map.hpp"
#include "recon/tomo/ray_cones.hpp"

namespace tactus::tomo {
namespace {

/// Scatter is so smooth that this many cells along the detector's longer side hold it.
constexpr int kScatterCells = 32;
/// The standard deviation of its spread, as a share of that side.
constexpr float kScatterWidth = 0.15F;

std::array<double, 2> detector_mm(const ReconstructionPlan& plan) {
  const ViewGeometry& view = plan.views.views.front();
  return {length(view.u) * plan.views.layout.size.width, length(view.v) * plan.views.layout.size.height};
}

Extent scatter_cells(const ReconstructionPlan& plan) {
  const auto [width_mm, height_mm] = detector_mm(plan);
  const double cell_mm = std::max(width_mm, height_mm) / kScatterCells;
  return {std::max(1, static_cast<int>(std::lround(width_mm / cell_mm))),
          std::max(1, static_cast<int>(std::lround(height_mm / cell_mm)))};
}

/// Rays need be no closer than the voxels that they are cast through.
Binning cast_binning(const ReconstructionPlan& plan) {
  const MetalModel* metal = plan.corrections.metal.get();
  if (metal == nullptr) return {plan.views, plan.options.centre, 0};
  return {plan.views, metal->centre, metal->voxel_mm};
}

std::size_t scatter_values(int views) {
  return std::size_t{1} * views * (3 * kScatterCells * kScatterCells + 1);
}

std::size_t metal_view_bytes(const ReconstructionPlan& plan, int views) {
  return views * (sizeof(RayCone) + sizeof(float) * cast_binning(plan).size.area() + plan.matrix.area()) +
         sizeof(Range) * plan.lit.size();
}

}  // namespace

ViewCorrector::ViewCorrector(Stream& stream, const ReconstructionPlan& plan, int most_views)
    : stream_(stream),
      plan_(plan),
      binning_(cast_binning(plan)),
      cells_(scatter_cells(plan)),
      cones_(stream, plan.corrections.metal ? most_views : 0),
      casts_(stream, plan.corrections.metal ? binning_.size.area() * most_views : 0),
      trace_(stream, plan.corrections.metal ? plan.matrix.area() * most_views : 0),
      lit_(stream, plan.corrections.metal ? plan.lit.size() : 0),
      scatter_(stream, plan.corrections.scatter.is_some() ? scatter_values(most_views) : 0) {
  const MetalModel* metal = plan.corrections.metal.get();
  if (metal == nullptr) return;
  stream.copy_in_gaps(lit_.data(), plan.lit.data(), sizeof(Range) * plan.lit.size());
  mask_ = RayCaster::create(stream, metal->mask);
  if (metal->prior.voxels) prior_ = RayCaster::create(stream, metal->prior);
}

std::size_t ViewCorrector::device_bytes(const ReconstructionPlan& plan, int most_views) {
  std::size_t bytes = plan.corrections.scatter.is_some() ? sizeof(float) * scatter_values(most_views) : 0;
  if (const MetalModel* metal = plan.corrections.metal.get()) {
    bytes += metal_view_bytes(plan, most_views) + RayCaster::device_bytes(metal->mask.grid) +
             RayCaster::device_bytes(metal->prior.grid);
  }
  return bytes;
}

std::size_t ViewCorrector::most_device_bytes(const ReconstructionPlan& plan, int most_views,
                                             const VoxelGrid& grid) {
  return sizeof(float) * scatter_values(most_views) + metal_view_bytes(plan, most_views) +
         2 * RayCaster::device_bytes(with_frame(grid));
}

void ViewCorrector::apply(std::span<const int> views, ArrayView<float> integrals) {
  const int count = static_cast<int>(views.size());
  const IntegralViews batch{plan_.views.layout,
                            integrals.checked("a batch of integrals", plan_.matrix, count)};
  const ViewCorrections& corrections = plan_.corrections;
  if (corrections.metal) fill_metal(views, batch);
  if (corrections.scatter.is_some()) subtract_scatter(count, batch);
  if (corrections.hardening > 0) {
    yielding_map(stream_, plan_.matrix.area() * count,
                 UndoHardening{static_cast<float>(corrections.hardening), batch.values});
  }
}

void ViewCorrector::release() {
  for (std::unique_ptr<RayCaster>* caster : {&mask_, &prior_}) {
    if (*caster) stream_.in_gap(kTextureAllocationTime, [&] { *caster = nullptr; });
  }
}

void ViewCorrector::fill_metal(std::span<const int> views, const IntegralViews& integrals) {
  constexpr double kGrazedShare = 0.05;  // of a voxel
  const MetalModel& metal = *plan_.corrections.metal;
  const Extent pixels{plan_.matrix.area(), static_cast<int>(views.size())};
  const BinnedViews casts{binning_.size, to_floats(Vec3<int>{binning_.bin.width, binning_.bin.height, 1}),
                          casts_.data()};
  cast(*mask_, metal.mask.grid, views);
  yielding_map(stream_, pixels,
               MarkTrace{integrals.layout.size, casts, static_cast<float>(kGrazedShare * metal.voxel_mm),
                         trace_.data()});
  if (prior_) cast(*prior_, metal.prior.grid, views);
  yielding_map(stream_, pixels,
               FillTrace{integrals, trace_.data(), lit_.data(), casts, prior_ ? metal.prior_per_mm : 0,
                         std::max(2, binning_.bin.width)});
}

void ViewCorrector::cast(RayCaster& caster, const VoxelGrid& grid, std::span<const int> views) {
  std::vector<RayCone> cones;
  for (const int view : views)
    cones.push_back(
        cone_through(grid, binning_.of(plan_.views.views[view]), binning_.size, plan_.views.is_parallel));
  stream_.copy_in_gaps(cones_.data(), cones.data(), sizeof(RayCone) * cones.size());
  caster.cast({static_cast<int>(cones.size()), binning_.size, cones_.data(), casts_.data()});
}

void ViewCorrector::subtract_scatter(int count, const IntegralViews& integrals) {
  const Scatter& shares = plan_.corrections.scatter;
  const Extent all{cells_.area(), count};
  float* transmissions = scatter_.data();
  float* scatter = transmissions + all.area();
  float* half_spread = scatter + all.area();
  float* air = half_spread + all.area();
  constexpr float kDeviationCells = kScatterWidth * kScatterCells;
  yielding_map(stream_, all,
               SampleScatterSources{integrals, cells_, static_cast<float>(shares.object),
                                    static_cast<float>(shares.glare), transmissions, scatter});
  yielding_map(stream_, all, SpreadScatter{cells_, true, kDeviationCells, 0, scatter, half_spread});
  yielding_map(stream_, all,
               SpreadScatter{cells_, false, kDeviationCells, static_cast<float>(shares.uniform), half_spread,
                             scatter});
  yielding_map(stream_, count, FindPrimaryAir{cells_.area(), transmissions, scatter, air});
  const Extent size = integrals.layout.size;
  const Vec3<float> bin{1.0F * size.width / cells_.width, 1.0F * size.height / cells_.height, 1};
  yielding_map(stream_, {size.area(), count}, SubtractScatter{integrals, {cells_, bin, scatter}, air});
}

}  // namespace tactus::tomo
