// The rotation of each image, as Data Exchange and NXtomo state it.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "io/formats/geometry/geometry_file.hpp"
#include "io/formats/geometry/max_views.hpp"
#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/process/receiver.hpp"
#include "io/formats/hdf5/xray/data_exchange.hpp"
#include "io/formats/hdf5/xray/detector_layouts.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

/// Where a file has its angles, and which of its frames are images.
struct AngleList {
  std::string name;
  hsize_t frames = 0;
  std::vector<hsize_t> images = {};
};

void add_image(const fs::path& path, hsize_t frame, AngleList& list) {
  if (list.images.size() == kMaxScanViews)
    fail_in(path, "has more than {} views, which is the limit; leave some out", kMaxScanViews);
  list.images.push_back(frame);
}

std::optional<AngleList> find_theta(const fs::path& path, hid_t file, const char* images) {
  AngleList list{"exchange/theta"};
  if (!hdf5::resolves(file, list.name)) return std::nullopt;
  list.frames = hdf5::Stack(path, file, images).frames();
  for (hsize_t frame = 0; frame < list.frames; ++frame) add_image(path, frame, list);
  return list;
}

/// The standard has it in the entry's sample, and links it beside the frames. Entries nest freely.
std::optional<AngleList> find_rotation_angle(const fs::path& path, hid_t file) {
  const std::vector<std::string> groups = hdf5::find_keyed_groups(file);
  if (groups.empty()) return std::nullopt;
  for (fs::path group = groups.front(); group.has_relative_path(); group = group.parent_path()) {
    for (const char* name : {"sample/rotation_angle", "rotation_angle", "data/rotation_angle"}) {
      if (!hdf5::resolves(file, group / name)) continue;
      hdf5::Column keys(file, groups.front() + "/image_key");
      AngleList list{group / name, keys.size()};
      for (hsize_t frame = 0; frame < list.frames; ++frame) {
        if (hdf5::exposure_by_key(keys.at(frame)) == Exposure::kImage) add_image(path, frame, list);
      }
      return list;
    }
  }
  return std::nullopt;
}

bool are_radians(const fs::path& path, const std::string& name, const std::string& units,
                 const std::vector<double>& angles, std::vector<std::string>& notes) {
  if (units.starts_with("deg") || units == "\u00b0") return false;
  if (units == "rad" || units.starts_with("radian")) return true;
  if (!units.empty())
    fail_in(path, R"({:?} has the unknown units {:?}; store it in "degrees" or "radians")", name,
            units.substr(0, 32));
  constexpr double kWidestRadians = 7;  // a turn with some overscan
  const auto [lowest, highest] = std::minmax_element(angles.begin(), angles.end());
  const double span = *highest - *lowest;
  const double step = span / std::max<double>(angles.size() - 1, 1);
  const bool is_narrow = span <= kWidestRadians;
  // Either could be a narrow sweep in degrees, or in radians a turn of few views or several turns.
  if (is_narrow ? span >= 4 && step >= 0.5 : span < 90 && step <= 0.2) {
    fail_in(
        path,
        R"({:?} runs from {:.4g} to {:.4g}, which may be degrees or radians; give it the attribute "units", )"
        "or give the angles in --geometry",
        name, *lowest, *highest);
  }
  notes.push_back(fmt::format("{:?} has no units; as it runs from {:.4g} to {:.4g}, it is taken as {}", name,
                              *lowest, *highest, is_narrow ? "radians" : "degrees"));
  return is_narrow;
}

std::vector<double> read_degrees(const fs::path& path, hid_t file, const AngleList& list,
                                 std::vector<std::string>& notes) {
  hdf5::Column column(file, list.name);
  const bool has_all_frames = column.size() == list.frames;
  if (!has_all_frames && column.size() != list.images.size()) {
    notes.push_back(fmt::format("{:?} is ignored, as it has {} angles for {} frames", list.name,
                                column.size(), list.frames));
    return {};
  }
  std::vector<double> angles;
  for (const hsize_t frame : list.images) {
    angles.push_back(column.at(has_all_frames ? frame : angles.size()));
    if (!std::isfinite(angles.back()))
      fail_in(path, "the angle of image {} in {:?} is NaN or infinite; correct it", angles.size() - 1,
              list.name);
  }
  if (are_radians(path, list.name, column.units(), angles, notes)) {
    for (double& angle : angles) angle *= 180 / std::numbers::pi;
  }
  return angles;
}

void produce_angles(const hdf5::Input& input, hdf5::ItemSender& out) {
  const auto& [path, file, argument] = input;
  const char* const images = hdf5::kExchangeStacks.back().frames;
  const std::optional<AngleList> list =
      hdf5::exists(file, images) ? find_theta(path, file, images) : find_rotation_angle(path, file);
  std::vector<std::string> notes;
  std::vector<double> degrees;
  if (list && !list->images.empty()) degrees = read_degrees(path, file, *list, notes);
  out.put_lines(notes);
  out.put_bytes(std::as_bytes(std::span(degrees)));
}

}  // namespace

std::vector<double> read_view_angles_degrees(const fs::path& views, std::vector<std::string>& notes) {
  std::error_code ignored;
  if (!fs::is_regular_file(views, ignored) || !hdf5::has_signature(InputFile(views))) return {};
  hdf5::ItemReceiver in(views, produce_angles);
  for (const std::string& line : in.take_lines()) notes.push_back(line);
  const std::span<const double> degrees = in.take_array<double>();
  return {degrees.begin(), degrees.end()};
}

}  // namespace tactus::io
