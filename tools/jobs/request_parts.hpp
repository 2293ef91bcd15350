// What the requests and results of several kinds of job hold, written with every number exact, and read.
#pragma once

#include <string>

#include "kernels/math/volume.hpp"
#include "protocols/model/settings.hpp"
#include "tools/jobs/job_runner.hpp"

namespace tactus::tools {

Json vector_json(const Millimetres& vector);
Json view_json(const ViewGeometry& view);
/// Returns the members "size", "origin" and "steps".
Json grid_json(const VoxelGrid& grid);
/// Hands the voxels to the job, and returns their array with their grid.
Json volume_json(Volume volume, JobRunner& job);

/// Reads the grid of a result that a job has made.
VoxelGrid grid_of_result(const std::string& json);
/// Returns such as "64 × 64 × 40 voxels of 1 × 1 × 3 mm".
std::string describe_grid(const Json& result);

/// Reads a client's grid, which messages call `what`. Throws UsageError.
VoxelGrid read_grid(const std::string& what, Fields& fields);
/// Reads "options", whose values are those of a scan's settings. Throws UsageError.
protocols::Settings read_settings(Fields& request, std::vector<protocols::Setting> known);

/// Calls a reader of files on a part of a request. What it calls bad input is then the client's mistake.
template <class Read>
auto as_usage(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace tactus::tools
