#include "tools/jobs/register/register_request.hpp"

#include <climits>

#include "io/fail.hpp"
#include "io/formats/geometry/geometry_file.hpp"
#include "io/mrd/message.hpp"
#include "io/volume/value_units.hpp"
#include "io/volume/voxels.hpp"
#include "tools/jobs/register/register.hpp"
#include "tools/jobs/request_parts.hpp"
#include "tools/service/jobs/stored_job.hpp"

namespace tactus::tools {
namespace {

void read_uploaded_ct(Fields volume, const JobSources& sources, RegisterRequest& request) {
  const VoxelGrid grid = read_grid("volume", volume);
  as_usage([&] { io::require_depth("volume", grid.size); });
  const TypedArray ct_hu("volume", volume, sources);
  ct_hu.require_shape({grid.size.begin(), grid.size.end()});
  request.take_ct_hu = [=](JobContext& context) {
    return Volume{grid, ct_hu.take(0, ct_hu.size(), context)};
  };
}

/// Holds on to another job's volume, since that job may be deleted meanwhile.
void read_reconstructed_ct(Fields volume, const JobSources& sources, RegisterRequest& request) {
  const std::shared_ptr<const service::StoredJob> job = sources.job(volume.text("job"));
  volume.refuse_others();
  if (!job || !job->kind().reconstructs_volume)
    throw UsageError(R"("volume.job" names no tomo job; /api/v1/jobs lists them)");
  const service::LongBytes file = job->file("volume.mha");
  const std::string result = job->result();
  const VoxelGrid grid = grid_of_result(result);
  const std::size_t voxels = grid.voxels();
  if (file.size_bytes < voxels * sizeof(float))
    io::fail("the volume of job {} is cut short; reconstruct it again", job->id());
  request.take_ct_hu = [=, to_hu = io::to_hounsfield(Fields(result).text("units"))](JobContext& /*context*/) {
    std::vector<float> values(voxels);
    file.read(file.size_bytes - voxels * sizeof(float), std::as_writable_bytes(std::span(values)));
    for (float& value : values) value = static_cast<float>(to_hu.slope * value + to_hu.intercept);
    return Volume{grid, std::move(values)};
  };
}

std::vector<ViewGeometry> read_view_geometries(Fields& fields, Extent matrix) {
  return as_usage([&] { return io::parse_geometry("geometry", fields.json("geometry"), matrix); });
}

void read_uploaded_views(Fields& fields, const JobSources& sources, RegisterRequest& request) {
  Fields views = fields.object("views");
  const std::vector<int> sides =
      views.whole_numbers("matrix", 2, kShortestViewSide, sources.limits.detector_matrix);
  request.matrix = {sides[0], sides[1]};
  request.geometries = read_view_geometries(fields, request.matrix);
  const int count = std::ssize(request.geometries);
  if (views.has("numbers")) request.numbers = views.whole_numbers("numbers", count, 0, INT_MAX);
  request.pixels.emplace("views", views, sources).require_shape({count, sides[1], sides[0]});
}

service::LatestImage latest_xray_image(const service::LiveState& live, service::ScanId scan) {
  const std::optional<service::LatestImage> latest = live.latest_image(scan, {});
  if (!latest) io::fail<UsageError>("there is no scan {}; /api/v1/scans lists them", scan);
  if (!latest->message)
    refuse(service::Status::kConflict, "scan {} has no image; submit the job when it has one", scan);
  if (!latest->is_xray) io::fail<UsageError>("scan {} is no X-ray scan", scan);
  return *latest;
}

void read_live_view(Fields& fields, const JobSources& sources, RegisterRequest& request) {
  request.scan = fields.whole_number("scan", 0, service::ScanId{1} << 53);
  request.follows = fields.has("follow") && fields.flag("follow");
  const service::LatestImage latest =
      sources.live != nullptr ? latest_xray_image(*sources.live, *request.scan) : service::LatestImage{};
  request.first_frame = std::stoull(sources.keep("frame", [&] { return std::to_string(latest.frame); }));
  const std::string image =
      sources.keep(RegisterRequest::kImageName, [&] { return std::string(*latest.message); });
  std::string_view packet = image;
  const auto header = io::mrd::Message::take_first(packet).header<io::mrd::ImageHeader>();
  request.matrix = {header.matrix_size[0], header.matrix_size[1]};
  request.geometries = read_view_geometries(fields, request.matrix);
  if (const std::size_t views = request.geometries.size(); views != 1)
    io::fail<UsageError>("the geometry has {} views, but a scan gives one; describe that", views);
}

Transform read_start(Fields& fields) {
  constexpr double kRoundingOfDoubles = 1e-12;
  const std::vector<double> given = fields.object("start").numbers("matrix", {4, 4}, io::kMaxDistanceMm);
  const Transform rigid = as_usage([&] { return io::parse_pose("start", fields.json("start")); });
  // Making a rigid pose rigid again would move its last bits, and with them those of the result.
  Transform as_given{};
  for (int index = 0; index < 12; ++index) {
    as_given[index / 4][index % 4] = given[index];
    if (std::abs(given[index] - rigid[index / 4][index % 4]) > kRoundingOfDoubles) return rigid;
  }
  return as_given;
}

registration::Options read_search_options(Fields fields) {
  registration::Options options;
  if (fields.has("measure") && fields.choice("measure", {"gc", "ncc"}) == "ncc")
    options.measure = Measure::kCrossCorrelation;
  if (fields.has("search")) {
    using enum registration::Reach;
    const std::string search = fields.choice("search", {"auto", "local", "global"});
    options.reach = search == "local" ? kLocal : search == "global" ? kGlobal : kAuto;
  }
  if (fields.has("search_mm")) options.search_mm = fields.number("search_mm", 0, 1000);
  if (fields.has("search_degrees")) options.search_degrees = fields.number("search_degrees", 0, 180);
  if (fields.has("candidates")) options.candidates = fields.whole_number("candidates", 1, 256);
  if (fields.has("resolution")) options.longest_side = fields.whole_number("resolution", 16, 4096);
  if (fields.has("least_similarity")) options.least_similarity = fields.number("least_similarity", -1, 1);
  fields.refuse_others();
  return options;
}

}  // namespace

RegisterRequest read_register_request(Fields& fields, const JobSources& sources) {
  if (fields.has("views") == fields.has("scan"))
    throw UsageError(R"(a register job takes either "views" or "scan")");
  RegisterRequest request;
  Fields volume = fields.object("volume");
  volume.has("job") ? read_reconstructed_ct(volume, sources, request)
                    : read_uploaded_ct(volume, sources, request);
  fields.has("scan") ? read_live_view(fields, sources, request)
                     : read_uploaded_views(fields, sources, request);
  request.are_line_integrals =
      fields.has("values") && fields.choice("values", {"transmission", "line_integrals"}) == "line_integrals";
  if (fields.has("mask")) {
    const TypedArray& mask = request.mask.emplace("mask", fields.object("mask"), sources);
    if (!mask.has_size(request.matrix.area()))
      mask.require_shape(
          {static_cast<int>(request.geometries.size()), request.matrix.height, request.matrix.width});
  }
  if (fields.has("start")) request.start = read_start(fields);
  if (fields.has("options")) request.options = read_search_options(fields.object("options"));
  request.options.keeps_drrs = true;
  return request;
}

}  // namespace tactus::tools
