#include "io/formats/geometry/geometry_file.hpp"

#include "io/formats/geometry/max_views.hpp"
#include "io/formats/geometry/views.hpp"

namespace tactus::io {
namespace {

using geometry::Json;

bool has_list(const Json& document) {
  return document.contains("views") && document["views"].is_array() && !document["views"].empty();
}

/// A list says more than an orbit beside it.
ScanGeometry read_views(const Json& document, Extent matrix, const std::vector<double>& angles_degrees,
                        bool is_parallel) {
  if (has_list(document))
    return {geometry::read_view_list(document["views"], matrix, is_parallel), is_parallel};
  if (!document.contains("orbit"))
    fail(R"(has to hold "views", a list with an entry for each image, or an "orbit")");
  try {
    return geometry::read_orbit(document["orbit"], angles_degrees, is_parallel);
  } catch (const Error& error) {
    fail("orbit: {}", error.what());
  }
}

bool says_parallel(const Json& object) { return object.contains("parallel") && object["parallel"] == true; }

}  // namespace

std::vector<ViewGeometry> read_geometry(const std::filesystem::path& json, Extent matrix) {
  return parse_geometry(json, geometry::read_text(json), matrix);
}

std::vector<ViewGeometry> parse_geometry(const std::filesystem::path& name, std::string json, Extent matrix) {
  const Json document = geometry::parse_document(name, std::move(json));
  // This check comes first, as mending any other flaw would be in vain.
  if (says_parallel(document) ||
      (document.contains("orbit") && !has_list(document) && says_parallel(document["orbit"]))) {
    fail_in(name,
            "has parallel beams, which only tomography takes; registration needs views from a point source");
  }
  return on_behalf_of(name, [&] { return read_views(document, matrix, {}, false).views; });
}

ScanGeometry read_scan_geometry(const std::filesystem::path& json, Extent matrix,
                                const std::vector<double>& angles_degrees) {
  return parse_scan_geometry(json, geometry::read_text(json), matrix, angles_degrees);
}

ScanGeometry parse_scan_geometry(const std::filesystem::path& name, std::string json, Extent matrix,
                                 const std::vector<double>& angles_degrees) {
  const Json document = geometry::parse_document(name, std::move(json));
  return on_behalf_of(name, [&] {
    if (has_list(document) && document["views"].size() > kMaxScanViews)
      fail("has {} views, but the limit is {}; leave some out", document["views"].size(), kMaxScanViews);
    return read_views(document, matrix, angles_degrees, geometry::read_flag(document, "parallel"));
  });
}

}  // namespace tactus::io
