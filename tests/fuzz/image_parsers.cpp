// Files of frames, volumes and their geometry.
#include <cmath>

#include "fuzz/parsers.hpp"
#include "fuzz/properties.hpp"
#include "io/detector/calibration_file.hpp"
#include "io/formats/geometry/geometry_file.hpp"

namespace tactus::fuzz {
namespace {

namespace fs = std::filesystem;

/// The file, if the input has one part, and else their folder.
fs::path written_series(std::string_view input, const fs::path& folder, std::array<const char*, 3> names) {
  const auto parts = parts_of(input, names.size());
  if (parts[1].empty()) return written(folder / names[0], parts[0]);
  for (std::size_t index = 0; index < names.size() && !parts[index].empty(); ++index)
    written(folder / names[index], parts[index]);
  return folder;
}

void check_rigid(const Transform& pose) {
  const auto row = [&](int index) { return Millimetres{pose[index][0], pose[index][1], pose[index][2]}; };
  require(length(cross(row(0), row(1)) - row(2)) < 1e-9 && std::abs(length(row(2)) - 1) < 1e-9 &&
              std::isfinite(pose[0][3] + pose[1][3] + pose[2][3]),
          "a pose is rigid");
}

}  // namespace

/// The headers and data of k-space, and then of its trajectory.
bool take_cfl(std::string_view input, const fs::path& folder) {
  const auto parts = parts_of(input, 4);
  written(folder / "k.hdr", parts[0]);
  written(folder / "k.cfl", parts[1]);
  io::SourceOptions options;
  if (!parts[2].empty()) {
    written(folder / "t.hdr", parts[2]);
    options.trajectory = written(folder / "t.cfl", parts[3]);
  }
  return accepts([&] { check_frames(folder / "k.cfl", options); });
}

bool take_dicom(std::string_view input, const fs::path& folder) {
  const fs::path path = written_series(input, folder, {"1.dcm", "2.dcm", "3.dcm"});
  std::vector<std::string> notes;
  const bool is_volume = accepts_volume(path);
  return any_accepts({[&] { check_frames(path); },
                      [&] { check_views(io::read_carm_geometry(path, notes, "upright")); }}) ||
         is_volume;
}

bool take_pictures(std::string_view input, const fs::path& folder) {
  const fs::path path = written_series(input, folder, {"frame1.tif", "dark.tif", "frame2.tif"});
  const bool is_image = accepts_volume(path);
  return any_accepts({[&] { check_frames(path); }, [&] { io::read_defect_map(path, {8, 6}); }}) || is_image;
}

/// MetaImage or NIfTI, and the voxels of a header that holds none.
bool take_volume(std::string_view input, const fs::path& folder) {
  const auto parts = parts_of(input, 2);
  if (!parts[1].empty()) written(folder / "ct.img", parts[1]);
  const fs::path path = written(folder / (parts[1].empty() ? "ct" : "ct.hdr"), parts[0]);
  const bool are_frames = accepts([&] { check_frames(written(folder / "frames.mhd", parts[0])); });
  return accepts_volume(path) || are_frames;
}

bool take_geometry(std::string_view input, const fs::path& /*folder*/) {
  constexpr Extent kMatrix{64, 48};
  const std::string json(input);
  return any_accepts({[&] { check_views(io::parse_geometry("json", json, kMatrix)); },
                      [&] {
                        check_views(io::parse_scan_geometry("json", json, kMatrix, {0, 45, 90}).views);
                      },
                      [&] { check_rigid(io::parse_pose("json", json)); }});
}

}  // namespace tactus::fuzz
