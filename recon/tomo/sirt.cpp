#include "recon/tomo/sirt.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/error.hpp"
#include "kernels/registration/ray_caster.hpp"
#include "kernels/yielding_map.hpp"
#include "recon/tomo/ray_cones.hpp"
#include "recon/tomo/slab_builder.hpp"
#include "recon/tomo/survey.hpp"

namespace tactus::tomo {
namespace {

/// The views, subset by subset. Each subset is spread over the scan, and far from the one before.
struct Subsets {
  explicit Subsets(const ReconstructionPlan& plan) {
    constexpr int kUsualViews = 5;
    constexpr int kMostUsualSubsets = 20;
    const int total = plan.views.count();
    const int count =
        std::min(total, plan.options.subsets.value_or(std::clamp(total / kUsualViews, 1, kMostUsualSubsets)));
    int leap = std::max(1, static_cast<int>(0.382 * count));
    while (std::gcd(leap, count) != 1) ++leap;
    for (int subset = 0; subset < count; ++subset) {
      const int begin = static_cast<int>(views.size());
      for (int view = subset * leap % count; view < total; view += count) views.push_back(view);
      ranges.push_back({begin, static_cast<int>(views.size())});
    }
  }

  std::vector<int> views;
  std::vector<Range> ranges;
};

class Solver {
 public:
  Solver(Stream& stream, const ReconstructionPlan& plan, const Problem& problem)
      : stream_(stream),
        plan_(plan),
        subsets_(plan),
        framed_{with_frame(plan.grid), nullptr},
        counts_per_value_(counts_per_value(plan, problem)),
        caster_(RayCaster::create(stream, framed_)),
        backprojector_(stream, plan),
        cones_(stream, cones()),
        measured_(stream, std::size_t{1} * plan.matrix.area() * plan.views.count()),
        casts_(stream, plan.matrix.area() * plan.batch_views()),
        estimate_(stream, plan.grid.voxels()),
        sums_(stream, plan.grid.voxels()),
        coverage_(stream, plan.grid.voxels()),
        rounded_(stream, framed_.grid.voxels()) {
    for (const JobBuffer<float>* volume : {&estimate_, &sums_, &coverage_}) volume->clear();
    rounded_.clear();
    ViewLoader loader(stream, problem.calibration, problem.has_floats(), 1);
    ViewCorrector corrector(stream, plan, 1);
    for (int index = 0; index < plan.views.count(); ++index) {
      const int view = subsets_.views[index];
      loader.load(std::array{ViewLoader::View{problem.counts[view].view, plan.air[view]}},
                  {measured_at(index), plan.matrix});
      corrector.apply(std::array{view}, {measured_at(index), plan.matrix});
    }
    corrector.release();
  }

  void solve(const std::function<void(double)>& report_progress) {
    const int subsets = static_cast<int>(subsets_.ranges.size());
    const int steps = plan_.options.iterations * subsets;
    for (int step = 0; step < steps; ++step) {
      update(subsets_.ranges[step % subsets]);
      report_progress((step + 1.0) / steps);
    }
  }

  void finish(ArrayView<float> volume) {
    deliver(stream_, plan_, whole(estimate_), volume);
    backprojector_.release();
    stream_.in_gap(kTextureAllocationTime, [this] { caster_ = nullptr; });
  }

 private:
  /// Rays are cast through 16 bits, and no voxel holds more than a ray through it measures.
  static float counts_per_value(const ReconstructionPlan& plan, const Problem& problem) {
    const auto& [x, y, z] = plan.grid.steps;
    return UINT16_MAX * std::min({length(x), length(y), length(z)}) /
           std::max(largest_integral(problem, plan), 1e-3F);
  }

  std::vector<RayCone> cones() const {
    std::vector<RayCone> all;
    all.reserve(subsets_.views.size());
    for (const int view : subsets_.views)
      all.push_back(
          cone_through(framed_.grid, plan_.views.as_stored(view), plan_.matrix, plan_.views.is_parallel));
    return all;
  }

  Slab whole(const JobBuffer<float>& voxels) const {
    return {voxels.data(), plan_.plane(), {0, plan_.grid.size[2]}};
  }
  float* measured_at(int index) const {
    return measured_.data() + std::size_t{1} * index * plan_.matrix.area();
  }

  void update(Range subset) {
    const Extent matrix = plan_.matrix;
    caster_->load(rounded_.data());
    for (int first = subset.begin; first < subset.end; first += plan_.batch_views()) {
      const int count = std::min(plan_.batch_views(), subset.end - first);
      caster_->cast({count, matrix, cones_.data() + first, casts_.data()});
      yielding_map(
          stream_, {matrix.width, matrix.height * count},
          SpreadResiduals{RayBox::of(framed_.grid), cones_.data() + first, matrix, measured_at(first),
                          DensityVolume::kWater / counts_per_value_, casts_.data()});
      const std::span<const int> views(&subsets_.views[first], count);
      backprojector_.filter(views, {casts_.data(), matrix, count});
      backprojector_.add(views, whole(sums_));
      backprojector_.add_coverage(views, whole(coverage_));
    }
    const auto [width, height, depth] = plan_.grid.size;
    yielding_map(
        stream_, {width, height * depth},
        UpdateEstimate{whole(estimate_), sums_.data(), coverage_.data(), counts_per_value_, rounded_.data()});
  }

  Stream& stream_;
  const ReconstructionPlan& plan_;
  Subsets subsets_;
  DensityVolume framed_;
  float counts_per_value_;
  std::unique_ptr<RayCaster> caster_;
  Backprojector backprojector_;
  JobBuffer<RayCone> cones_;
  JobBuffer<float> measured_;
  JobBuffer<float> casts_;
  JobBuffer<float> estimate_;
  JobBuffer<float> sums_;
  JobBuffer<float> coverage_;
  JobBuffer<DensityVolume::Voxel> rounded_;
};

}  // namespace

std::size_t sirt_device_bytes(const ReconstructionPlan& plan, const Calibration& calibration) {
  const std::size_t view_bytes = sizeof(float) * plan.matrix.area() + sizeof(RayCone);
  return 3 * sizeof(float) * plan.grid.voxels() + 2 * RayCaster::device_bytes(with_frame(plan.grid)) +
         view_bytes * (plan.views.count() + plan.batch_views()) + ViewLoader::device_bytes(calibration, 1) +
         ViewCorrector::device_bytes(plan, 1) + Backprojector::device_bytes(plan);
}

void run_sirt(Stream& stream, const ReconstructionPlan& plan, const Problem& problem, ArrayView<float> volume,
              const std::function<void(double)>& report_progress) {
  if (!plan.options.allows_partial && reaches_beyond_volume(problem, plan)) {
    throw Error(
        "the object is wider than the volume, so sirt would pile what lies outside onto its borders; give a "
        "larger size or voxel, or set coverage to partial");
  }
  Solver solver(stream, plan, problem);
  solver.solve(report_progress);
  solver.finish(volume);
}

}  // namespace tactus::tomo
