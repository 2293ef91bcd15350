#include "tools/jobs/request_parts.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/limits.hpp"
#include "io/mrd/configuration.hpp"
#include "io/volume/voxels.hpp"

namespace tactus::tools {
namespace {

Millimetres vector_of(const Json& list) { return {list.at(0), list.at(1), list.at(2)}; }

}  // namespace

Json vector_json(const Millimetres& vector) { return {vector.x, vector.y, vector.z}; }

Json view_json(const ViewGeometry& view) {
  return {{"source", vector_json(view.source)},
          {"detector", vector_json(view.detector)},
          {"u", vector_json(view.u)},
          {"v", vector_json(view.v)}};
}

Json grid_json(const VoxelGrid& grid) {
  return {{"size", grid.size},
          {"origin", vector_json(grid.origin)},
          {"steps", {vector_json(grid.steps[0]), vector_json(grid.steps[1]), vector_json(grid.steps[2])}}};
}

Json volume_json(Volume volume, JobRunner& job) {
  Json json = job.add_array(std::move(volume.values));
  json.update(grid_json(volume.grid));
  return json;
}

VoxelGrid grid_of_result(const std::string& json) {
  const Json result = Json::parse(json);
  const Json& steps = result.at("steps");
  return {result.at("size"),
          vector_of(result.at("origin")),
          {vector_of(steps.at(0)), vector_of(steps.at(1)), vector_of(steps.at(2))}};
}

std::string describe_grid(const Json& result) {
  std::vector<std::string> sides;
  for (const Json& step : result.at("steps")) sides.push_back(fmt::format("{:.3g}", length(vector_of(step))));
  if (sides.at(0) == sides.at(1) && sides.at(0) == sides.at(2)) sides.resize(1);
  const std::vector<int> size = result.at("size");
  return fmt::format("{} voxels of {} mm", fmt::join(size, " × "), fmt::join(sides, " × "));
}

VoxelGrid read_grid(const std::string& what, Fields& fields) {
  const std::vector<int> size = fields.whole_numbers("size", 3, 1, io::kMaxVolumeSide);
  const std::vector<double> origin = fields.numbers("origin", {3}, io::kMaxDistanceMm);
  const std::vector<double> steps = fields.numbers("steps", {3, 3}, io::kMaxDistanceMm);
  VoxelGrid grid;
  grid.origin = {origin[0], origin[1], origin[2]};
  for (int axis = 0; axis < 3; ++axis)
    grid.steps[axis] = {steps[3 * axis], steps[3 * axis + 1], steps[3 * axis + 2]};
  as_usage([&] {
    grid.size = io::checked_size(what, std::vector<double>(size.begin(), size.end()));
    io::check_placement(what, grid);
  });
  return grid;
}

protocols::Settings read_settings(Fields& request, std::vector<protocols::Setting> known) {
  protocols::Settings settings(std::move(known));
  if (!request.has("options")) return settings;
  request.object("options");  // throws unless it is one
  const std::string configuration = fmt::format(R"({{"set":{}}})", request.json("options"));
  for (const auto& [name, value] :
       as_usage([&] { return io::mrd::parse_configuration(configuration); }).settings)
    settings.set(name, value);
  return settings;
}

}  // namespace tactus::tools
