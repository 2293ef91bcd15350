#include "recon/tomo/corrections/binned_scan.hpp"

#include <numbers>
#include <numeric>

#include "kernels/runtime/huge_pages.hpp"
#include "kernels/yielding_map.hpp"
#include "recon/tomo/slab_builder.hpp"
#include "recon/tomo/survey.hpp"
#include "recon/xray/calibrator.hpp"
#include "recon/xray/quantile.hpp"

namespace tactus::tomo {
namespace {

constexpr double kRadPerDegree = std::numbers::pi / 180;
constexpr int kViewsAtOnce = 8;

/// Returns a whole multiple of the pixel's size at the axis.
double study_voxel_mm(const RowViews& views, const Cylinder& field) {
  constexpr double kMostVoxelsAcross = 256;
  constexpr double kMostVoxels = 1 << 24;
  const double pixel_mm = views.pixel_mm_at(views.count() / 2, field.centre)[0];
  const double box_mm3 = 8 * field.radius_mm * field.radius_mm * field.half_length_mm;
  const double least_mm =
      std::ranges::max({2 * field.radius_mm / kMostVoxelsAcross, std::cbrt(box_mm3 / kMostVoxels),
                        field.half_length_mm / (2 * kMostVoxelsAcross)});
  return pixel_mm * std::max(1.0, std::ceil(least_mm / pixel_mm - 0.1));
}

/// Returns views that are about a degree apart, or all.
std::vector<int> sparse_views(const Orbit& orbit) {
  constexpr double kStepRad = 1.25 * kRadPerDegree;
  std::vector<int> views;
  double last_rad = 0;
  for (std::size_t index = 0; index < orbit.stops.size(); ++index) {
    const bool is_end = index == 0 || index + 1 == orbit.stops.size();
    if (!is_end && orbit.stops[index + 1].angle_rad - last_rad <= kStepRad) continue;
    views.push_back(orbit.stops[index].view);
    last_rad = orbit.stops[index].angle_rad;
  }
  std::ranges::sort(views);
  return views;
}

}  // namespace

BinnedScan::BinnedScan(const ReconstructionPlan& plan, const Problem& problem)
    : whole_plan_(plan),
      whole_problem_(problem),
      orbit_(orbit_for_fdk(plan.views)),
      field_(Cylinder::seen_from(plan.views, orbit_)),
      source_mm_(length(orbit_.off_axis(plan.views.views.front().source))),
      voxel_mm_(study_voxel_mm(plan.views, field_)),
      binning_(plan.views, field_.centre, voxel_mm_),
      views_(sparse_views(orbit_)),
      problem_{{{}, plan.views.is_parallel}, xray::uncalibrated(binning_.size, 1), {}} {
  for (const int view : views_) {
    const ViewGeometry& geometry = plan.views.views[view];
    problem_.geometry.views.push_back(binning_.of(geometry));
    source_height_mm_ += dot(geometry.source - field_.centre, field_.axis) / views_.size();
  }
  const Extent bin = binning_.bin;
  for (int row = 0; row < binning_.size.height; ++row) {
    Range lit{0, binning_.size.width};
    for (const Range& part : std::span(plan.lit).subspan(row * bin.height, bin.height))
      lit = {std::max(lit.begin, divide_up(part.begin, bin.width)), std::min(lit.end, part.end / bin.width)};
    lit_.push_back(lit.begin < lit.end ? lit : Range{0, 0});
  }
}

std::size_t BinnedScan::device_bytes() const {
  const VoxelGrid grid = whole_grid(true);
  const ReconstructionPlan plan = plan_for(grid, {});
  const std::size_t loading_bytes = ViewLoader::device_bytes(whole_problem_.calibration, kViewsAtOnce) +
                                    2 * sizeof(float) * whole_plan_.matrix.area() * kViewsAtOnce;
  const int slices = std::max(grid.size[2], exact_grid().size[2]);
  return std::max(loading_bytes, SlabBuilder::device_bytes(plan, problem_.calibration, slices)) +
         ViewCorrector::most_device_bytes(plan, std::max(kViewsAtOnce, plan.batch_views()), grid);
}

void BinnedScan::load(Stream& stream) {
  ReconstructionPlan plain = whole_plan_;
  plain.corrections = {};
  take_views(stream, plain, whole_problem_, views_, binning_);
}

void BinnedScan::fill_metal(Stream& stream, const std::shared_ptr<const MetalModel>& metal) {
  const ReconstructionPlan plan = plan_for(exact_grid(), {{.metal = metal}});
  std::vector<int> all(views_.size());
  std::iota(all.begin(), all.end(), 0);
  take_views(stream, plan, problem_, all, {plan.views, field_.centre, 0});
}

void BinnedScan::take_views(Stream& stream, const ReconstructionPlan& plan, const Problem& problem,
                            const std::vector<int>& views, const Binning& binning) {
  const Extent size = binning.size;
  ViewLoader loader(stream, problem.calibration, problem.has_floats(), kViewsAtOnce);
  ViewCorrector corrector(stream, plan, kViewsAtOnce);
  const JobBuffer<float> integrals(stream, plan.matrix.area() * kViewsAtOnce);
  const JobBuffer<float> binned(stream, size.area() * kViewsAtOnce);
  std::vector<SharedCounts> taken;
  for (int first = 0; first < std::ssize(views); first += kViewsAtOnce) {
    const int count = std::min(kViewsAtOnce, static_cast<int>(views.size()) - first);
    const std::span<const int> some(&views[first], count);
    std::vector<ViewLoader::View> batch;
    for (const int view : some) batch.push_back({problem.counts[view].view, plan.air[view]});
    loader.load(batch, {integrals.data(), plan.matrix, count});
    corrector.apply(some, {integrals.data(), plan.matrix, count});
    yielding_map(stream, {size.area(), count},
                 BinViews{{plan.views.layout, integrals.data()}, binning.bin, size, binned.data()});
    const auto values = std::make_shared<std::vector<float>>(size.area() * count);
    stream.copy_in_gaps(values->data(), binned.data(), sizeof(float) * values->size());
    for (int index = 0; index < count; ++index)
      taken.push_back({ArrayView<const float>{values->data() + index * size.area(), size}, values});
  }
  corrector.release();
  problem_.counts = std::move(taken);
}

ReconstructionPlan BinnedScan::plan_for(const VoxelGrid& grid, const Settings& settings) const {
  ReconstructionPlan plan(problem_.geometry, binning_.size,
                          {.centre = whole_plan_.options.centre,
                           .filter = settings.filter,
                           .padding = settings.padding,
                           .allows_partial = true,
                           .clears_outside = false},
                          grid);
  plan.lit = lit_;
  plan.corrections = settings.corrections;
  return plan;
}

Volume BinnedScan::reconstruct(Stream& stream, const VoxelGrid& grid, const Settings& settings) const {
  const ReconstructionPlan plan = plan_for(grid, settings);
  Volume volume{grid, zeros_in_huge_pages(grid.voxels())};
  SlabBuilder builder(stream, plan, problem_.calibration, true, {0, grid.size[2]});
  builder.add(0, problem_.counts);
  builder.finish(plan.volume_in(volume.values));
  return volume;
}

VoxelGrid BinnedScan::grid_at(double height_mm, double radius_mm, int slices, double slice_mm) const {
  const int side = std::max(3, static_cast<int>(std::ceil(2 * radius_mm / voxel_mm_)));
  const Vec3<double> x = field_.across();
  const Vec3<double> y = cross(field_.axis, x);
  return {{side, side, slices},
          field_.centre - (x + y) * ((side - 1) * voxel_mm_ / 2) +
              field_.axis * (height_mm - (slices - 1) * slice_mm / 2),
          {x * voxel_mm_, y * voxel_mm_, field_.axis * slice_mm}};
}

VoxelGrid BinnedScan::whole_grid(bool is_wide) const {
  constexpr double kWidening = 1.6;
  const double radius_mm =
      is_wide ? std::max(field_.radius_mm, std::min(kWidening * field_.radius_mm, source_mm_ / 2))
              : field_.radius_mm;
  // The cone goes on widening behind the axis.
  const double seen_mm = binning_.whole.height * whole_plan_.views.pixel_mm_at(0, field_.centre)[1];
  const double off_plane_mm =
      orbit_.is_helical() || problem_.geometry.is_parallel ? 0 : std::abs(source_height_mm_);
  const double half_mm = field_.half_length_mm + (seen_mm / 2 + off_plane_mm) * radius_mm / source_mm_ +
                         (orbit_.is_helical() ? seen_mm : orbit_.ignored_climb_mm);
  return grid_at(0, radius_mm, static_cast<int>(std::ceil(2 * half_mm / voxel_mm_)) + 2, voxel_mm_);
}

VoxelGrid BinnedScan::exact_grid() const {
  constexpr int kMostSlices = 16;
  constexpr double kMostConeRad = 2 * kRadPerDegree;
  const double seen_mm = 0.75 * field_.half_length_mm;
  const double half_mm = orbit_.is_helical() ? seen_mm : std::min(seen_mm, kMostConeRad * source_mm_);
  const int slices = std::clamp(static_cast<int>(2 * half_mm / voxel_mm_), 1, kMostSlices);
  return grid_at(std::clamp(source_height_mm_, half_mm - seen_mm, seen_mm - half_mm), field_.radius_mm,
                 slices, 2 * half_mm / slices);
}

int BinnedScan::rise_of_rays(const VoxelGrid& grid, int slice) const {
  const double height_mm =
      orbit_.is_helical() ? binning_.whole.height * whole_plan_.views.pixel_mm_at(0, field_.centre)[1]
                          : std::abs((slice - (grid.size[2] - 1) / 2.0) * voxel_mm_ - source_height_mm_) +
                                orbit_.unevenness_mm + orbit_.ignored_climb_mm;
  const double radius_mm = grid.size[0] * voxel_mm_ / 2;
  return static_cast<int>(std::min(1.0 * grid.size[2], grid.size[0] * height_mm / (source_mm_ - radius_mm))) +
         3;
}

float BinnedScan::integral(double share) const { return quantile_of(share, false); }
float BinnedScan::edge_integral(double share) const { return quantile_of(share, true); }

float BinnedScan::quantile_of(double share, bool takes_edges) const {
  constexpr int kSampledRows = 24;
  constexpr int kSampledViews = 40;
  // The short side of an offset detector ends within the field.
  const bool is_offset =
      Fan(whole_plan_.views, orbit_).is_offset() && (orbit_.is_closed || orbit_.is_helical());
  const bool is_left_short = 2 * orbit_.column_of_axis(whole_plan_.views) < binning_.whole.width;
  const int views = static_cast<int>(views_.size());
  std::vector<float> integrals{0};
  for (int view = 0; view < views; view += takes_edges ? 1 : divide_up(views, kSampledViews)) {
    for (int row = 0; row < binning_.size.height; row += divide_up(binning_.size.height, kSampledRows)) {
      const Range lit = lit_[row];
      if (lit.empty()) continue;
      const auto take = [&](int column) {
        integrals.push_back(line_integral(count_at(problem_, view, row * binning_.size.width + column)));
      };
      if (takes_edges && !(is_offset && is_left_short)) take(lit.begin);
      if (takes_edges && !(is_offset && !is_left_short)) take(lit.end - 1);
      for (int column = lit.begin; !takes_edges && column < lit.end; column += 3) take(column);
    }
  }
  return share < 1 ? xray::quantile(std::move(integrals), share) : std::ranges::max(integrals);
}

bool BinnedScan::is_in_field(const VoxelGrid& grid, int i, int j, double share) const {
  const double x = i - (grid.size[0] - 1) / 2.0;
  const double y = j - (grid.size[1] - 1) / 2.0;
  const double radius = share * field_.radius_mm / voxel_mm_;
  return x * x + y * y < radius * radius;
}

/// It is a weighted median of small blocks. The square root as the weight keeps both lungs and implants from
/// deciding it.
float BinnedScan::body_level(const Volume& volume) const {
  constexpr int kBlock = 3;
  constexpr int kBlocksAcross = 40;
  constexpr int kSampledSlices = 16;
  constexpr float kDeepestTissue = 4;  // as a line integral
  const auto [width, height, depth] = volume.grid.size;
  const double air_per_mm = std::clamp(integral(0.98), 0.01F, kDeepestTissue) / (8 * field_.radius_mm);
  const int step = std::max(1, static_cast<int>(2 * field_.radius_mm / voxel_mm_) / kBlocksAcross);
  std::vector<float> levels;
  for (int k = depth / (2 * kSampledSlices); k < depth; k += divide_up(depth, kSampledSlices)) {
    for (int j = 0; j + kBlock <= height; j += step) {
      for (int i = 0; i + kBlock <= width; i += step) {
        if (!is_in_field(volume.grid, i + 1, j + 1, 0.95)) continue;
        float mean = 0;
        for (int near = 0; near < kBlock * kBlock; ++near)
          mean +=
              volume.values[(k * height + j + near / kBlock) * width + i + near % kBlock] / (kBlock * kBlock);
        if (mean > air_per_mm) levels.push_back(mean);
      }
    }
  }
  std::ranges::sort(levels);
  double rest = 0;
  for (const float level : levels) rest += std::sqrt(level) / 2;
  for (const float level : levels) {
    rest -= std::sqrt(level);
    if (rest <= 0) return level;
  }
  return 0;
}

}  // namespace tactus::tomo
