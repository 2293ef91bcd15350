#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>

#include "kernels/runtime/huge_pages.hpp"
#include "recon/tomo/levels/exposure.hpp"
#include "recon/tomo/levels/shutters.hpp"
#include "recon/tomo/slab_builder.hpp"
#include "recon/xray/calibrator.hpp"
#include "tools/jobs/tomo/slab_work.hpp"
#include "tools/jobs/tomo/view_places.hpp"

namespace tactus::tools {

/// Each step is a short job on the slabs' own streams, so that waiting for views holds no device.
class GrowingVolume::Core {
 public:
  Core(sched::Scheduler& scheduler, const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
       const ViewSupply& supply, std::stop_token stop)
      : scheduler_(scheduler),
        watch_{std::move(stop)},
        plan_(geometry, matrix, options),
        scan_{geometry, xray::uncalibrated(matrix, supply.has_flats ? 1 : 1 / supply.full_scale), {}},
        keeps_views_(scan_.view_bytes() * geometry.views.size() <= supply.most_kept_bytes),
        meter_(scan_.calibration, plan_.views),
        zeros_(tomo::share_counts(std::vector<float>(matrix.area()), matrix)),
        result_{{plan_.grid, {}}, options.axis, plan_.warnings, {}, {}, {}} {
    if (options.corrections.needs_all_views() && !keeps_views_)
      refuse_second_pass("metal=reduce, hardening=auto and scatter=auto need all views at once");
    result_.corrections = {plan_.corrections.hardening, plan_.corrections.scatter};
    scan_.calibration.flats = supply.has_flats ? 1 : 0;
    for (const DeviceShare& share : share_out(scheduler, plan_.grid.size[2])) {
      const std::size_t bytes =
          tomo::SlabBuilder::device_bytes(plan_, scan_.calibration, share.slices.size());
      slabs_.push_back({share, bytes, scheduler.reserve_memory(share.device, bytes),
                        Stream::open(scheduler.devices()[share.device], Urgency::kBackground), nullptr});
    }
    allocated_ = std::async(std::launch::async,
                            [this] { result_.volume.values = zeros_in_huge_pages(plan_.grid.voxels()); });
  }

  void add(std::span<const float* const> views) {
    if (added_ + std::ssize(views) > plan_.views.count()) refuse_count(added_ + std::ssize(views));
    int first = added_;
    std::vector<tomo::SharedCounts> counts;
    const float* const exposed_before = std::get<Floats>(last_exposed_.view).data;
    const float* exposed = exposed_before;
    for (const float* view : views) {
      // Until the end, the view before a void one stands in for it.
      if (is_exposed(view)) exposed = view;
      plan_.air[added_++] = air_;
      exposed == nullptr ? void(first = added_) : counts.push_back({Floats{exposed, plan_.matrix}});
    }
    std::future<void> kept = std::async(std::launch::async, [&] { keep(views); });
    if (!counts.empty()) {
      if (!has_builders_) set_up(counts.front());
      on_each_slab("grow", 1.0 * counts.size(), [&](Part& slab) { slab.builder->add(first, counts); });
    }
    kept.get();
    if (exposed == exposed_before) return;
    const auto index = std::find(views.rbegin(), views.rend(), exposed) - views.rbegin();
    last_exposed_ = keeps_views_ ? scan_.counts.rbegin()[index] : copy_of(views.rbegin()[index]);
  }

  tomo::MiddleSlices middle_slices() {
    const auto [width, height, depth] = plan_.grid.size;
    tomo::MiddleSlices slices{plan_.grid, std::vector<float>(width * height),
                              std::vector<float>(width * depth), std::vector<float>(height * depth)};
    if (has_builders_) on_each_slab("show", 1, [&](Part& slab) { slab.builder->copy_to(slices); });
    return slices;
  }

  tomo::Result finish() {
    if (added_ != plan_.views.count()) refuse_count(added_);
    if (plan_.options.corrections.needs_all_views()) return start_again();
    const tomo::Exposures exposures = find_exposures(levels_, scan_, plan_.options);
    const bool has_all = exposures.void_views.empty() && stand_ins_.empty();
    if (keeps_views_ && !(has_all && has_used_air_of(exposures))) return start_again();
    if (!keeps_views_) accept_or_refuse(exposures);
    std::future<bool> has_same_shutters = std::async(std::launch::async, [this] {
      return !keeps_views_ || find_lit_columns(scan_, plan_.views, plan_.options.method) == plan_.lit;
    });
    allocated_.get();
    on_each_slab("deliver", 1,
                 [&](Part& slab) { slab.builder->finish(plan_.volume_in(result_.volume.values)); });
    if (!has_same_shutters.get()) return start_again();
    if (plan_.options.has_features) slabs_.clear();  // otherwise the volume need not wait for that
    add_features(scheduler_, plan_, result_, watch_);
    return std::move(result_);
  }

  tomo::Result finish(std::span<const int> places) {
    if (!keeps_views_) refuse_second_pass("views are lost or out of order");
    place_views(places, scan_.geometry.views.size(), zeros_, scan_.counts);
    return start_again();
  }

 private:
  using Floats = ArrayView<const float>;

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

  [[noreturn]] static void refuse_second_pass(const std::string& cause) {
    throw Error(cause +
                ", and the views were too large to be kept for a second pass; raise the limit "
                "`views_mib`, or give the scan's recording to tactus tomo");
  }

  /// Judges a view by itself and the one before it, and follows the level of air.
  bool is_exposed(const float* view) {
    const tomo::ViewLevels& levels =
        levels_.emplace_back(meter_.measure(view != nullptr ? Floats{view, plan_.matrix} : zeros_.view));
    const bool is_dark = !(levels.bright > tomo::kBlockedShare * bright_);
    if (is_dark || (bright_ == 0 && levels.is_empty && levels.bright < tomo::kBlockedShare)) {
      stand_ins_.push_back(added_);
      return false;
    }
    if (levels.air) has_seen_air_ = true;
    // A flat or a level that the user gives holds until a view shows air.
    const float assumed = has_seen_air_ ? air_ : scan_.calibration.flats > 0 ? 1 : levels.bright;
    air_ = static_cast<float>(plan_.options.air.value_or(levels.air.value_or(assumed)));
    bright_ = levels.bright;
    return true;
  }

  tomo::SharedCounts copy_of(const float* view) const {
    return tomo::share_counts(std::vector(view, view + plan_.matrix.area()), plan_.matrix);
  }

  void keep(std::span<const float* const> views) {
    if (!keeps_views_) return;
    for (const float* view : views) scan_.counts.push_back(view != nullptr ? copy_of(view) : zeros_);
  }

  bool has_used_air_of(const tomo::Exposures& exposures, double tolerance = 0.003) const {
    double squares = 0;
    auto air = exposures.air.begin();
    for (int view = 0; view < added_; ++view) {
      if (!std::ranges::binary_search(exposures.void_views, view))
        squares += squared(plan_.air[view] / *air++ - 1);
    }
    return std::sqrt(squares / added_) < tolerance;
  }

  /// Without a second pass, a neighbour is good enough only for a view here and there.
  void accept_or_refuse(const tomo::Exposures& exposures) {
    const int most_in_a_row = std::max(1, added_ / 60);
    bool has_gap = false;
    for (int index = most_in_a_row; index < std::ssize(stand_ins_); ++index)
      has_gap |= stand_ins_[index] - stand_ins_[index - most_in_a_row] == most_in_a_row;
    if (has_gap || stand_ins_ != exposures.void_views) refuse_second_pass("many views are blank or blocked");
    if (!has_used_air_of(exposures, 0.02)) refuse_second_pass("only the whole scan tells the level of air");
    if (!stand_ins_.empty()) result_.warnings.push_back(exposures.warning());
  }

  tomo::Result start_again() {
    slabs_.clear();
    if (allocated_.valid()) allocated_.get();
    result_ = {};
    return reconstruct_volume(scheduler_, scan_, plan_.options, watch_);
  }

  /// The first exposed view shows the shutters.
  void set_up(const tomo::SharedCounts& view) {
    const tomo::Problem first{{}, scan_.calibration, {view}};
    plan_.lit = find_lit_columns(first, plan_.views, plan_.options.method);
    on_each_slab("set up", 1, [&](Part& slab) {
      slab.builder = std::make_unique<tomo::SlabBuilder>(*slab.stream, plan_, scan_.calibration, true,
                                                         slab.share.slices);
    });
    has_builders_ = true;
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
  tomo::ReconstructionPlan plan_;
  tomo::Problem scan_;  ///< with counts only if they are kept
  bool keeps_views_;
  tomo::LevelMeter meter_;
  tomo::SharedCounts zeros_;
  tomo::Result result_;
  std::future<void> allocated_;
  std::deque<Part> slabs_;
  bool has_builders_ = false;
  std::vector<tomo::ViewLevels> levels_;
  std::vector<int> stand_ins_;  ///< views that were taken as void
  tomo::SharedCounts last_exposed_{Floats{}};
  float bright_ = 0;  ///< of that view
  float air_ = 1;
  bool has_seen_air_ = false;
  int added_ = 0;
};

GrowingVolume::GrowingVolume(sched::Scheduler& scheduler, const ScanGeometry& geometry, Extent matrix,
                             const tomo::Options& options, const ViewSupply& supply, std::stop_token stop) {
  if (options.method == tomo::Method::kSirt || options.finds_axis || options.ring_pixels > 0)
    throw UsageError(
        "sirt, rings and axis=auto need all views at once; record the scan, and give it to tactus tomo");
  check_problem(geometry, matrix, static_cast<int>(geometry.views.size()), options);
  core_ = std::make_unique<Core>(scheduler, geometry, matrix, options, supply, std::move(stop));
}

GrowingVolume::~GrowingVolume() = default;
void GrowingVolume::add(std::span<const float* const> views) { core_->add(views); }
tomo::MiddleSlices GrowingVolume::middle_slices() { return core_->middle_slices(); }
tomo::Result GrowingVolume::finish() { return core_->finish(); }
tomo::Result GrowingVolume::finish(std::span<const int> places) { return core_->finish(places); }

}  // namespace tactus::tools
