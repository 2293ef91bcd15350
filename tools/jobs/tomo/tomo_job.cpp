// A `tomo` job of uploaded views. See docs/api.md.
#include "tools/jobs/tomo/tomo_job.hpp"

#include <algorithm>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "protocols/jobs/tomo_job.hpp"
#include "protocols/jobs/tomo_settings.hpp"
#include "recon/xray/calibrator.hpp"
#include "tools/jobs/quietly.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/tomo/growing_job.hpp"
#include "tools/jobs/tomo/tomo_outcome.hpp"
#include "tools/jobs/typed_array.hpp"

namespace tactus::service {
namespace {

class TomoPlan final : public JobPlan {
 public:
  TomoPlan(Fields& request, const JobSources& sources)
      : options_(protocols::tomo_options(read_settings(request, protocols::tomo_settings()))) {
    Fields views = request.object("views");
    const std::vector<int> sides = views.whole_numbers("matrix", 2, 1, sources.limits.detector_matrix);
    matrix_ = {sides[0], sides[1]};
    counts_.emplace("views", views, sources.arrays);
    views.refuse_others();
    const std::string json = request.json("geometry");
    geometry_ = as_usage([&] { return io::parse_scan_geometry("geometry", json, matrix_); });
    check_views(sources.limits);
    if (request.has("calibration")) read_calibration(request.object("calibration"), sources);
    grid_ = as_usage([&] { return checked_grid(geometry_, matrix_, options_, sources.limits); });
  }

  std::optional<ScanId> scan() const override { return std::nullopt; }
  bool follows() const override { return false; }
  std::uint64_t file_bytes() const override { return volume_file_bytes(grid_, options_); }

  void run(JobContext& context) const override {
    const tomo::Problem problem = quietly([&] { return read_problem(context); });
    const auto report = [&](double share, int device) {
      context.note_progress(kReadShare + (1 - kReadShare) * share, device);
    };
    context.publish(tomo_outcome(
        options_,
        protocols::reconstruct_volume(context.scheduler(), problem, options_, {context.stop(), report})));
  }

 private:
  static constexpr double kReadShare = 0.05;

  bool has_floats() const { return !counts_->has_type("uint16"); }

  void check_views(const Limits& limits) const {
    const std::uint64_t area = matrix_.area();
    const int views = static_cast<int>(geometry_.views.size());
    if (const std::uint64_t given = counts_->size() / area;
        std::cmp_not_equal(given, views) && counts_->has_size(given * area))
      io::fail<UsageError>("the geometry has {} views, but the array of \"views\" has {}; they must agree",
                           views, given);
    counts_->require_shape({views, matrix_.height, matrix_.width});
    const std::uint64_t bytes = views * area * (has_floats() ? sizeof(float) : sizeof(std::uint16_t));
    if (bytes > limits.views_mib * io::kMebibyte) {
      refuse(Status::kTooLarge,
             "the views take {} bytes, and the limit `views_mib` is {} MiB; bin them, or stream them", bytes,
             limits.views_mib);
    }
  }

  void read_calibration(Fields fields, const JobSources& sources) {
    for (const auto& [name, map] :
         {std::pair("offset", &offset_), {"flat", &flat_}, {"defects", &defects_}}) {
      if (!fields.has(name)) continue;
      Fields array = fields.object(name);
      map->emplace(name, array, sources.arrays).require_shape({matrix_.height, matrix_.width});
      array.refuse_others();
    }
    fields.refuse_others();
  }

  tomo::Problem read_problem(JobContext& context) const {
    const std::size_t area = matrix_.area();
    tomo::Problem problem{geometry_, xray::uncalibrated(matrix_, 1), {}};
    if (offset_) problem.calibration.offset = offset_->read(0, area, context);
    if (flat_) {
      problem.calibration.flat = flat_->read(0, area, context);
      problem.calibration.flats = 1;
    }
    if (defects_) {
      std::ranges::transform(defects_->read(0, area, context), problem.calibration.defects.begin(),
                             [](float mark) { return mark != 0; });
    }
    for (std::size_t pixel = 0; pixel < area; ++pixel) {
      if (!(problem.calibration.flat[pixel] > 0)) problem.calibration.defects[pixel] = 1;
    }
    const std::size_t views = geometry_.views.size();
    for (std::size_t view = 0; view < views; ++view) {
      problem.counts.push_back(read_view(view, context));
      context.note_progress(kReadShare * view / views, std::nullopt);
    }
    return problem;
  }

  tomo::SharedCounts read_view(std::size_t view, JobContext& context) const {
    const std::size_t area = matrix_.area();
    if (has_floats()) return tomo::share_counts(counts_->read(view * area, area, context), matrix_);
    context.rest({});
    std::vector<std::uint16_t> counts(area);
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(counts));
    counts_->read_bytes(view * bytes.size(), bytes);
    return tomo::share_counts(std::move(counts), matrix_);
  }

  tomo::Options options_;
  Extent matrix_{};
  ScanGeometry geometry_;
  VoxelGrid grid_;
  std::optional<TypedArray> counts_;
  std::optional<TypedArray> offset_;
  std::optional<TypedArray> flat_;
  std::optional<TypedArray> defects_;
};

}  // namespace

std::unique_ptr<JobPlan> plan_tomography(Fields& request, const JobSources& sources) {
  if (sources.live == nullptr && request.has("scan")) return plan_without_scan();
  return std::make_unique<TomoPlan>(request, sources);
}

}  // namespace tactus::service
