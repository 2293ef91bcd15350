#include "tools/jobs/register/register_request.hpp"

#include <climits>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/mrd/message.hpp"
#include "io/volume/voxels.hpp"
#include "tools/jobs/register/pose_report.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::service {
namespace {

LatestImage latest_xray_image(const LiveState& live, ScanId scan) {
  const std::optional<LatestImage> latest = live.latest_image(scan, {});
  if (!latest) io::fail<UsageError>("there is no scan {}; /api/v1/scans lists them", scan);
  if (!latest->message)
    refuse(Status::kConflict, "scan {} has no image; submit the job when it has one", scan);
  if (!latest->is_xray) io::fail<UsageError>("scan {} is no X-ray scan", scan);
  return *latest;
}

}  // namespace

RegisterRequest::RegisterRequest(Fields& request, const JobSources& sources) {
  if (request.has("views") == request.has("scan"))
    throw UsageError(R"(a register job takes either "views" or "scan")");
  read_volume(request.object("volume"), sources);
  request.has("scan") ? read_scan(request, sources) : read_views(request, sources);
  are_line_integrals = request.has("values") &&
                       request.choice("values", {"transmission", "line_integrals"}) == "line_integrals";
  if (request.has("mask")) read_mask(request.object("mask"), sources);
  if (request.has("start")) read_start(request);
  if (request.has("options")) read_options(request.object("options"));
  options.keeps_drrs = true;
}

void RegisterRequest::read_volume(Fields fields, const JobSources& sources) {
  if (fields.has("job")) return read_job_volume(fields, sources);
  grid = read_grid("volume", fields);
  as_usage([&] { io::require_depth("volume", grid.size); });
  ct_hu.emplace("volume", fields, sources.arrays).require_shape({grid.size.begin(), grid.size.end()});
  fields.refuse_others();
}

void RegisterRequest::read_job_volume(Fields& fields, const JobSources& sources) {
  const std::shared_ptr<const StoredJob> job = sources.job(fields.text("job"));
  fields.refuse_others();
  if (!job || job->record().kind != "tomo")
    throw UsageError(R"("volume.job" names no tomo job; /api/v1/jobs lists them)");
  grid = reconstructed.emplace(*job).grid();
}

void RegisterRequest::read_geometry(Fields& request) {
  const std::string json = request.json("geometry");
  geometries = as_usage([&] { return io::parse_geometry("geometry", json, matrix); });
}

void RegisterRequest::read_views(Fields& request, const JobSources& sources) {
  Fields fields = request.object("views");
  const std::vector<int> sides = fields.whole_numbers("matrix", 2, 8, sources.limits.detector_matrix);
  matrix = {sides[0], sides[1]};
  read_geometry(request);
  const int count = std::ssize(geometries);
  pixels.emplace("views", fields, sources.arrays).require_shape({count, matrix.height, matrix.width});
  if (fields.has("numbers")) numbers = fields.whole_numbers("numbers", count, 0, INT_MAX);
  fields.refuse_others();
}

void RegisterRequest::read_scan(Fields& request, const JobSources& sources) {
  scan = request.whole_number("scan", 0, ScanId{1} << 53);
  follows = request.has("follow") && request.flag("follow");
  const LatestImage latest =
      sources.live != nullptr ? latest_xray_image(*sources.live, *scan) : LatestImage{};
  first_frame = std::stoull(sources.keep("frame", [&] { return std::to_string(latest.frame); }));
  const std::string image = sources.keep(kImageName, [&] { return std::string(*latest.message); });
  std::string_view packet = image;
  const auto header = io::mrd::Message::take_first(packet).header<io::mrd::ImageHeader>();
  matrix = {header.matrix_size[0], header.matrix_size[1]};
  read_geometry(request);
  if (geometries.size() != 1)
    io::fail<UsageError>("the geometry has {} views, but a scan gives one; describe that", geometries.size());
}

void RegisterRequest::read_mask(Fields fields, const JobSources& sources) {
  mask.emplace("mask", fields, sources.arrays);
  if (!mask->has_size(matrix.area()))
    mask->require_shape({static_cast<int>(geometries.size()), matrix.height, matrix.width});
  fields.refuse_others();
}

void RegisterRequest::read_start(Fields& request) {
  constexpr double kRoundingOfDoubles = 1e-12;
  const std::vector<double> given = request.object("start").numbers("matrix", {4, 4}, io::kMaxDistanceMm);
  start = as_usage([&] { return io::parse_pose("start", request.json("start")); });
  // Making a rigid pose rigid again would move its last bits, and with them those of the result.
  Transform as_given{};
  for (int index = 0; index < 12; ++index) {
    as_given[index / 4][index % 4] = given[index];
    if (std::abs(given[index] - start[index / 4][index % 4]) > kRoundingOfDoubles) return;
  }
  start = as_given;
}

void RegisterRequest::read_options(Fields fields) {
  const std::string ncc = tools::name_of(Measure::kCrossCorrelation);
  if (fields.has("measure") && fields.choice("measure", {tools::name_of(options.measure), ncc}) == ncc)
    options.measure = Measure::kCrossCorrelation;
  if (fields.has("search_mm")) options.search_mm = fields.number("search_mm", 0, 1000);
  if (fields.has("search_degrees")) options.search_degrees = fields.number("search_degrees", 0, 180);
  if (fields.has("candidates")) options.candidates = fields.whole_number("candidates", 1, 256);
  if (fields.has("resolution")) options.longest_side = fields.whole_number("resolution", 16, 4096);
  if (fields.has("least_similarity")) options.least_similarity = fields.number("least_similarity", -1, 1);
  fields.refuse_others();
}

}  // namespace tactus::service
