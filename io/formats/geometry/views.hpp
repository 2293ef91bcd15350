// The two ways in which a geometry file gives its views. Their errors name no file.
#pragma once

#include <vector>

#include "io/formats/geometry/json.hpp"
#include "kernels/extent.hpp"

namespace tactus::io::geometry {

std::vector<ViewGeometry> read_view_list(const Json& list, Extent matrix, bool is_parallel);

/// `is_parallel` is what the file says outside its orbit.
ScanGeometry read_orbit(const Json& orbit, const std::vector<double>& own_angles_degrees, bool is_parallel);

}  // namespace tactus::io::geometry
