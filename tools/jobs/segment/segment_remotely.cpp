#include "tools/jobs/segment/segment_remotely.hpp"

#include <cstring>

#include "io/fail.hpp"
#include "io/limits.hpp"
#include "io/volume/stored_voxels.hpp"
#include "tools/cli/setting_flags.hpp"
#include "tools/jobs/geometry_json.hpp"

namespace tactus::tools {
namespace {

using service::JobClient;
using service::Json;

/// In pieces, so that a lost connection repeats little.
Json upload_values(JobClient& client, const std::vector<float>& values) {
  constexpr std::size_t kPieceBytes = 64 * io::kMebibyte;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  Json ids = Json::array();
  for (std::size_t first = 0; first < bytes.size(); first += kPieceBytes)
    ids.push_back(client.upload(bytes.subspan(first, std::min(kPieceBytes, bytes.size() - first))));
  return {{"array", ids}, {"type", "float32"}};
}

/// The voxels end the file.
template <class Stored>
std::vector<float> download_values(JobClient& client, const std::string& feature, std::size_t voxels) {
  const std::string file = client.volume(feature);
  const std::size_t bytes = voxels * sizeof(Stored);
  if (file.size() < bytes)
    io::fail("{} has sent {} bytes for a volume of {}; run the job again", client.url(), file.size(), bytes);
  std::vector<Stored> stored(voxels);
  std::memcpy(stored.data(), file.data() + (file.size() - bytes), bytes);
  return {stored.begin(), stored.end()};
}

}  // namespace

walker::Result segment_remotely(JobClient& client, const walker::Problem& problem,
                                const protocols::Settings& settings, bool keeps_probabilities) {
  const VoxelGrid& grid = problem.image().grid;
  Json image = upload_values(client, problem.image().values);
  image["size"] = grid.size;
  image["origin"] = vector_json(grid.origin);
  image["steps"] = {vector_json(grid.steps[0]), vector_json(grid.steps[1]), vector_json(grid.steps[2])};
  client.run({{"kind", "segment"},
              {"image", image},
              {"seeds", upload_values(client, problem.seeds().values)},
              {"probabilities", keeps_probabilities},
              {"options", given_settings(settings)}});

  const Json report = Json::parse(client.result());
  const int bits = io::label_bits(problem.labels().back());
  const auto download_labels = bits == 8    ? download_values<std::uint8_t>
                               : bits == 16 ? download_values<std::uint16_t>
                                            : download_values<std::uint32_t>;
  walker::Result result{
      {grid, download_labels(client, "", grid.voxels())}, {}, report.at("iterations"), report.at("residual")};
  if (!keeps_probabilities) return result;
  for (const int label : problem.labels())
    result.probabilities.push_back(
        download_values<float>(client, fmt::format("probability_{}", label), grid.voxels()));
  return result;
}

}  // namespace tactus::tools
