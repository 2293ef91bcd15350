#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>

#include "kernels/huge_pages.hpp"
#include "protocols/slab_work.hpp"
#include "recon/tomo/slab_builder.hpp"
#include "recon/tomo/survey.hpp"
#include "recon/xray/calibrator.hpp"

namespace tactus::protocols {

/// Each step is a short job on the slabs' own streams, so that waiting for views holds no device.
class GrowingVolume::Core {
 public:
  Core(sched::Scheduler& scheduler, const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
       std::stop_token stop)
      : scheduler_(scheduler),
        watch_{std::move(stop)},
        plan_(geometry, matrix, options),
        calibration_(xray::uncalibrated(matrix, 1)),
        result_{{plan_.grid, {}}, options.axis, plan_.warnings, {}, {}, {}} {
    for (const DeviceShare& share : share_out(scheduler, plan_.grid.size[2])) {
      const std::size_t bytes = tomo::SlabBuilder::device_bytes(plan_, calibration_, share.slices.size());
      slabs_.push_back({share, bytes, scheduler.reserve_memory(share.device, bytes),
                        Stream::open(scheduler.devices()[share.device], Urgency::kBackground), nullptr});
    }
    allocated_ = std::async(std::launch::async,
                            [this] { result_.volume.values = zeros_in_huge_pages(plan_.grid.voxels()); });
  }

  void add(std::span<const float* const> views) {
    if (added_ + std::ssize(views) > plan_.views.count()) refuse_count(added_ + std::ssize(views));
    if (views.empty()) return;
    if (added_ == 0) set_up(views.front());
    std::vector<const void*> counts;
    for (const float* view : views) counts.push_back(view_or_air(view));
    on_each_slab("grow", 1.0 * counts.size(), [&](Part& slab) { slab.builder->add(added_, counts); });
    added_ += static_cast<int>(views.size());
  }

  tomo::MiddleSlices middle_slices() {
    const auto [width, height, depth] = plan_.grid.size;
    tomo::MiddleSlices slices{plan_.grid, std::vector<float>(width * height),
                              std::vector<float>(width * depth), std::vector<float>(height * depth)};
    if (added_ > 0) on_each_slab("show", 1, [&](Part& slab) { slab.builder->copy_to(slices); });
    return slices;
  }

  tomo::Result finish() {
    if (added_ != plan_.views.count()) refuse_count(added_);
    if (blank_views_ > 0) {
      result_.warnings.push_back(fmt::format(
          "blank views add nothing, so the volume is too low: {} of {}; tactus tomo on the scan's "
          "recording makes up for them",
          blank_views_, added_));
    }
    allocated_.get();
    on_each_slab("deliver", 1, [&](Part& slab) { slab.builder->finish(result_.volume.values.data()); });
    if (plan_.options.has_features) slabs_.clear();  // otherwise the volume need not wait for that
    add_features(scheduler_, plan_, result_, watch_);
    return std::move(result_);
  }

 private:
  struct Part {
    DeviceShare share;
    std::size_t reserved_bytes;
    std::shared_ptr<void> reserved_memory;
    std::unique_ptr<Stream> stream;
    std::unique_ptr<tomo::SlabBuilder> builder;
  };

  [[noreturn]] void refuse_count(long views) const {
    throw Error(fmt::format("the geometry has {} views, but the scan has {}; give one for each image",
                            plan_.views.count(), views));
  }

  /// A blank view would count as opaque, and drown the others.
  const float* view_or_air(const float* view) {
    const std::size_t pixels = calibration_.matrix.area();
    if (!blank_watch_.is_blank({view, pixels})) return view;
    ++blank_views_;
    air_.resize(pixels, 1);
    return air_.data();
  }

  /// The first view shows the shutters, unless it is blank.
  void set_up(const float* view) {
    const tomo::Problem first{{}, calibration_, true, {{std::shared_ptr<void>(), view}}};
    std::vector<Range> lit = find_lit_columns(first, plan_.views.layout);
    if (!std::ranges::all_of(lit, &Range::empty)) plan_.lit = std::move(lit);
    on_each_slab("set up", 1, [&](Part& slab) {
      slab.builder =
          std::make_unique<tomo::SlabBuilder>(*slab.stream, plan_, calibration_, true, slab.share.slices);
    });
  }

  void on_each_slab(const char* name, double work_per_voxel, const std::function<void(Part&)>& step) {
    std::vector<sched::TaskGraph> graphs;
    for (Part& slab : slabs_) {
      sched::TaskGraph& graph = graphs.emplace_back(sched::TaskGraph{
          .name = "tomography", .device = slab.share.device, .reserved_bytes = slab.reserved_bytes});
      graph.add({.name = name,
                 .run = [&](sched::TaskContext& /*context*/) { step(slab); },
                 .kind = sched::TaskKind::kYielding,
                 .priority = 1,
                 .work = work_per_voxel * plan_.plane().area() * slab.share.slices.size(),
                 .stream = slab.stream.get()});
    }
    run_all(scheduler_, std::move(graphs), watch_);
  }

  sched::Scheduler& scheduler_;
  JobWatch watch_;
  tomo::Plan plan_;
  Calibration calibration_;
  tomo::Result result_;
  std::future<void> allocated_;
  std::deque<Part> slabs_;
  tomo::BlankViewWatch blank_watch_;
  std::vector<float> air_;
  int blank_views_ = 0;
  int added_ = 0;
};

GrowingVolume::GrowingVolume(sched::Scheduler& scheduler, const ScanGeometry& geometry, Extent matrix,
                             const tomo::Options& options, std::stop_token stop) {
  if (options.method == tomo::Method::kSirt || options.finds_axis || options.ring_pixels > 0)
    throw UsageError(
        "sirt, rings and axis=auto need all views at once; record the scan, and give it to tactus tomo");
  check_problem(geometry, matrix, static_cast<int>(geometry.views.size()), options);
  core_ = std::make_unique<Core>(scheduler, geometry, matrix, options, std::move(stop));
}

GrowingVolume::~GrowingVolume() = default;
void GrowingVolume::add(std::span<const float* const> views) { core_->add(views); }
tomo::MiddleSlices GrowingVolume::middle_slices() { return core_->middle_slices(); }
tomo::Result GrowingVolume::finish() { return core_->finish(); }

}  // namespace tactus::protocols
