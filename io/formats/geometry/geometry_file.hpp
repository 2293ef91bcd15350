// Where X-ray views were taken from, and where a volume lies. See docs/formats/volumes.md.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/extent.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

/// Returns at least one view. `matrix` is the size of the images, to whose pixels projection matrices refer.
std::vector<ViewGeometry> read_geometry(const std::filesystem::path& json, Extent matrix);

/// Reads a geometry for tomography, which also takes parallel beams. `angles_degrees` are the data's own, if
/// any, for an orbit that names none.
ScanGeometry read_scan_geometry(const std::filesystem::path& json, Extent matrix,
                                const std::vector<double>& angles_degrees = {});

/// Returns the rotation of each image in a file of frames, or nothing if the file does not say.
std::vector<double> read_view_angles_degrees(const std::filesystem::path& views,
                                             std::vector<std::string>& notes);

/// Returns parallel beams at those angles, about an axis through the middle of the detector.
ScanGeometry parallel_geometry(const std::vector<double>& angles_degrees, std::array<double, 2> pixel_mm);

/// Computes the views from the C-arm's angles and distances in a DICOM file or a folder of them, with the
/// isocentre at the origin. There is a view for each image that open_frame_source() gives, and none for darks
/// and flats. What was assumed is added to `notes`. An `orientation` stands in for Patient Orientation: two
/// letters, or "upright".
std::vector<ViewGeometry> read_carm_geometry(const std::filesystem::path& views,
                                             std::vector<std::string>& notes,
                                             std::string_view orientation = {});

/// The pose is exactly rigid, even if the file's numbers are rounded.
Transform read_pose(const std::filesystem::path& json);

// These read the same from a text, which messages call `name`.

std::vector<ViewGeometry> parse_geometry(const std::filesystem::path& name, std::string json, Extent matrix);
ScanGeometry parse_scan_geometry(const std::filesystem::path& name, std::string json, Extent matrix,
                                 const std::vector<double>& angles_degrees = {});
Transform parse_pose(const std::filesystem::path& name, std::string json);

}  // namespace tactus::io
