#include "tools/jobs/tomo/tomo_remotely.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/mrd/study_header.hpp"
#include "protocols/jobs/tomo_settings.hpp"
#include "tools/cli/setting_flags.hpp"
#include "tools/jobs/geometry_json.hpp"
#include "tools/jobs/tomo/tomo_report.hpp"

namespace tactus::tools {
namespace {

using service::JobClient;
using service::Json;

/// In pieces, so that the scan is never in memory twice, and a lost connection repeats little.
Json upload_counts(JobClient& client, const tomo::Problem& problem) {
  constexpr std::size_t kPieceBytes = 64 * io::kMebibyte;
  Json ids = Json::array();
  std::vector<std::byte> piece;
  for (const tomo::SharedCounts& view : problem.counts) {
    const std::span<const std::byte> bytes = view.bytes();
    piece.insert(piece.end(), bytes.begin(), bytes.end());
    if (piece.size() + bytes.size() <= kPieceBytes && &view != &problem.counts.back()) continue;
    ids.push_back(client.upload(piece));
    piece.clear();
  }
  const Extent matrix = problem.calibration.matrix;
  return {{"array", ids},
          {"type", problem.has_floats() ? "float32" : "uint16"},
          {"matrix", {matrix.width, matrix.height}}};
}

Json upload_calibration(JobClient& client, const Calibration& calibration) {
  const auto upload = [&](const auto& map, const char* type) {
    return Json{{"array", client.upload(std::as_bytes(std::span(map)))}, {"type", type}};
  };
  Json json{{"offset", upload(calibration.offset, "float32")},
            {"defects", upload(calibration.defects, "uint8")}};
  if (calibration.flats > 0) json["flat"] = upload(calibration.flat, "float32");
  return json;
}

Json json_of(const ScanGeometry& geometry) {
  Json json{{"parallel", geometry.is_parallel}};
  for (const ViewGeometry& view : geometry.views) json["views"].push_back(view_json(view));
  return json;
}

/// The voxels end the file.
std::vector<float> download_volume(JobClient& client, const std::string& feature, const VoxelGrid& grid) {
  const std::string file = client.volume(feature);
  const std::size_t bytes = grid.voxels() * sizeof(float);
  if (file.size() < bytes)
    io::fail("{} has sent {} bytes for a volume of {}; run the job again", client.url(), file.size(), bytes);
  std::vector<float> values(grid.voxels());
  std::memcpy(values.data(), file.data() + (file.size() - bytes), bytes);
  return values;
}

}  // namespace

tomo::Result reconstruct_remotely(JobClient& client, const tomo::Problem& problem,
                                  const protocols::Settings& settings, const io::Study& study) {
  const tomo::Options options = protocols::tomo_options(settings);
  // Before the upload, which may take long.
  tomo::check_problem(problem.geometry, problem.calibration.matrix, static_cast<int>(problem.counts.size()),
                      options);
  Json request{{"kind", "tomo"},
               {"views", upload_counts(client, problem)},
               {"calibration", upload_calibration(client, problem.calibration)},
               {"geometry", json_of(problem.geometry)},
               {"options", given_settings(settings)}};
  if (const std::string header = io::mrd::format_study_header(study); !header.empty())
    request["header"] = header;
  client.run(request);

  tomo::Result result = parse_tomo_json(client.result());
  result.volume.values = download_volume(client, "", result.volume.grid);
  if (options.has_features) {
    result.contrast = download_volume(client, "contrast", result.volume.grid);
    result.gradient = download_volume(client, "gradient", result.volume.grid);
  }
  return result;
}

}  // namespace tactus::tools
