#include "tools/jobs/segment/segment_report.hpp"

#include <algorithm>
#include <cmath>

#include "tools/jobs/geometry_json.hpp"

namespace tactus::tools {

std::vector<std::size_t> count_labels(const walker::Problem& problem, const Volume& labels) {
  const std::vector<int>& known = problem.labels();
  std::vector<std::size_t> counts(known.size());
  for (const float label : labels.values)
    ++counts.at(std::ranges::lower_bound(known, static_cast<int>(label)) - known.begin());
  return counts;
}

std::string segment_json(const walker::Problem& problem, const walker::Result& result, bool has_spacing) {
  const VoxelGrid& grid = result.labels.grid;
  const auto& [i, j, k] = grid.steps;
  const double voxel_mm3 = has_spacing ? std::abs(dot(cross(i, j), k)) : NAN;  // which JSON has as null
  nlohmann::ordered_json json{{"version", 1},
                              {"size", grid.size},
                              {"origin", vector_json(grid.origin)},
                              {"steps", {vector_json(i), vector_json(j), vector_json(k)}},
                              {"iterations", result.iterations},
                              {"residual", result.residual},
                              {"device_bytes", walker::device_bytes(grid)}};
  for (std::size_t index = 0; const std::size_t voxels : count_labels(problem, result.labels)) {
    json["labels"].push_back(
        {{"label", problem.labels()[index++]}, {"voxels", voxels}, {"volume_mm3", voxels * voxel_mm3}});
  }
  return json.dump(2) + "\n";
}

}  // namespace tactus::tools
