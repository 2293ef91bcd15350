#include "tools/jobs/request_parts.hpp"

#include <fmt/core.h>

#include "io/limits.hpp"
#include "io/mrd/configuration.hpp"
#include "io/volume/voxels.hpp"
#include "tools/jobs/job_kind.hpp"

namespace tactus::service {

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

}  // namespace tactus::service
