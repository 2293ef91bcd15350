// The request of a `tomo` job that has all its views, and its run. See docs/api.md.
#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/mrd/study_header.hpp"
#include "protocols/stages/xray/tomo_settings.hpp"
#include "recon/xray/calibrator.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/jobs/tomo/reconstruction.hpp"
#include "tools/jobs/tomo/tomo.hpp"
#include "tools/jobs/typed_array.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::tools {
namespace {

constexpr double kReadShare = 0.05;

struct TomoRequest {
  tomo::Options options;
  Extent matrix;
  TypedArray counts;
  ScanGeometry geometry;
  std::map<std::string, TypedArray> maps = {};  ///< the calibration's

  bool has_floats() const { return !counts.has_type("uint16"); }
};

void check_views(const TomoRequest& request, const JobLimits& limits) {
  const std::uint64_t area = request.matrix.area();
  const int views = static_cast<int>(request.geometry.views.size());
  if (const std::uint64_t given = request.counts.size() / area;
      std::cmp_not_equal(given, views) && request.counts.has_size(given * area))
    io::fail<UsageError>("the geometry has {} views, but the array of \"views\" has {}; they must agree",
                         views, given);
  request.counts.require_shape({views, request.matrix.height, request.matrix.width});
  const std::uint64_t bytes = views * area * (request.has_floats() ? sizeof(float) : sizeof(std::uint16_t));
  if (bytes > limits.view_bytes) {
    refuse(service::Status::kTooLarge,
           "the views take {} bytes, and the limit `views_mib` is {} MiB; bin them, or stream them", bytes,
           limits.view_bytes / io::kMebibyte);
  }
}

TomoRequest read_tomo_request(Fields& fields, const JobSources& sources) {
  const tomo::Options options = protocols::tomo_options(read_settings(fields, protocols::tomo_settings()));
  Fields views = fields.object("views");
  const std::vector<int> sides = views.whole_numbers("matrix", 2, 1, sources.limits.detector_matrix);
  const Extent matrix{sides[0], sides[1]};
  TomoRequest request{options, matrix, TypedArray("views", views, sources), as_usage([&] {
                        return io::parse_scan_geometry("geometry", fields.json("geometry"), matrix);
                      })};
  check_views(request, sources.limits);
  if (fields.has("header") && !io::mrd::parse_study(fields.text("header", io::kMaxHeaderBytes)))
    throw UsageError(R"("header" must be the XML of an MRD header)");
  if (!fields.has("calibration")) return request;
  Fields calibration = fields.object("calibration");
  for (const char* name : {"offset", "flat", "defects"}) {
    if (!calibration.has(name)) continue;
    const TypedArray map(name, calibration.object(name), sources);
    map.require_shape({matrix.height, matrix.width});
    request.maps.emplace(name, map);
  }
  calibration.refuse_others();
  return request;
}

Calibration take_calibration(const TomoRequest& request, JobContext& context) {
  const std::size_t area = request.matrix.area();
  Calibration calibration = xray::uncalibrated(request.matrix, 1);
  std::vector<float> marks(area);
  for (const auto& [name, map] :
       {std::pair("offset", &calibration.offset), {"flat", &calibration.flat}, {"defects", &marks}}) {
    if (request.maps.contains(name)) *map = request.maps.at(name).take(0, area, context);
  }
  calibration.flats = request.maps.contains("flat") ? 1 : 0;
  for (std::size_t pixel = 0; pixel < area; ++pixel)
    calibration.defects[pixel] = marks[pixel] != 0 || !(calibration.flat[pixel] > 0) ? 1 : 0;
  return calibration;
}

void run_tomo(const TomoRequest& request, JobContext& context) {
  tomo::Problem problem{request.geometry, {}, {}};
  context.run_on_host([&] {
    problem.calibration = take_calibration(request, context);
    const std::size_t area = request.matrix.area();
    const std::size_t views = request.geometry.views.size();
    for (std::size_t view = 0; view < views; ++view) {
      problem.counts.push_back(
          request.has_floats()
              ? tomo::share_counts(request.counts.take(view, area, context), request.matrix)
              : tomo::share_counts(request.counts.take_counts(view, area, context), request.matrix));
      context.note_progress(kReadShare * view / views, std::nullopt);
    }
  });
  tomo::Result result =
      reconstruct_volume(context.scheduler(), problem, request.options, context.watch(kReadShare));
  context.publish(tomo_output(request.options, std::move(result)));
}

/// Ends a job that was growing with a scan when the last service stopped.
void end_without_scan(JobContext& context) {
  if (!context.stored_job()->has_result())
    throw Error("the service stopped before the volume was stored; send the scan or its recording again");
}

JobPlan plan_tomo(Fields& fields, const JobSources& sources) {
  if (sources.uploads != nullptr && sources.live == nullptr && fields.has("scan")) {
    fields.has("header");  // which is then no unknown member
    return {.run = end_without_scan};
  }
  const TomoRequest request = read_tomo_request(fields, sources);
  const VoxelGrid grid = as_usage(
      [&] { return checked_grid(request.geometry, request.matrix, request.options, sources.limits); });
  return {.run = std::bind_front(run_tomo, request), .file_bytes = volume_file_bytes(grid, request.options)};
}

}  // namespace

VoxelGrid checked_grid(const ScanGeometry& geometry, Extent matrix, const tomo::Options& options,
                       const JobLimits& limits) {
  const VoxelGrid grid =
      tomo::check_problem(geometry, matrix, static_cast<int>(geometry.views.size()), options);
  if (grid.voxels() > limits.voxels) {
    io::fail("a volume of {} has {} voxels, and the limit `voxels` is {}; give a smaller size",
             fmt::join(grid.size, " x "), grid.voxels(), limits.voxels);
  }
  return grid;
}

std::uint64_t volume_file_bytes(const VoxelGrid& grid, const tomo::Options& options) {
  return (options.has_features ? 3 : 1) * grid.voxels() * sizeof(float);
}

JobKind tomo_kind() {
  return {.command = tomo_command(),
          .plan = plan_tomo,
          .data_options = {"geometry", "calibration", "defect-map"},
          .reconstructs_volume = true,
          .warm_up = warm_up_tomo,
          .summarize = summarize_tomo,
          .downloads = {"volume"},
          .picture_key = {{"Axial, coronal and sagittal slices, from left to right."}},
          .benchmark = tomo_benchmark(),
          .background_load = tomo_load};
}

}  // namespace tactus::tools
