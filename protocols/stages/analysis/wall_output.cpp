#include "protocols/stages/analysis/wall_output.hpp"

#include <fmt/core.h>

#include <cstring>

#include "protocols/pipeline/further_outputs.hpp"

namespace tactus::protocols {

using analysis::WallTrack;

const std::vector<std::string>& wall_columns() {
  static const std::vector<std::string> columns = [] {
    std::vector<std::string> names{"found",          "quality",         "cavity_area_px2",
                                   "outer_area_px2", "cavity_area_mm2", "outer_area_mm2"};
    for (const char* wall : {"inner", "outer"}) {
      for (int point = 0; point < WallTrack::kPoints; ++point) {
        for (const char* axis : {"x", "y"}) names.push_back(fmt::format("{}_{}_{}_px", wall, point, axis));
      }
    }
    return names;
  }();
  return columns;
}

std::shared_ptr<const WallTrack> as_walls(const std::vector<std::string>& columns,
                                          std::span<const float> values) {
  if (values.size_bytes() != sizeof(WallTrack) || columns != wall_columns()) return nullptr;
  auto track = std::make_shared<WallTrack>();
  std::memcpy(track.get(), values.data(), sizeof(WallTrack));
  return track;
}

std::shared_ptr<const WallTrack> walls_among(std::span<const FurtherOutput> outputs) {
  for (const FurtherOutput& output : outputs) {
    const NamedArray& array = output.array;
    if (array.type != ElementType::kFloat) continue;
    if (auto track = as_walls(array.columns, {static_cast<const float*>(array.data), array.size()}))
      return track;
  }
  return nullptr;
}

void WallCount::add(const WallTrack& track) {
  ++frames;
  if (track.found != 0) ++found_frames;
}

void WallCount::append_note(std::vector<std::string>& notes) const {
  if (found_frames == frames) return;
  if (found_frames > 0) {
    notes.push_back(fmt::format("no wall found in {} of {} frames, which have no contours and no area",
                                frames - found_frames, frames));
    return;
  }
  notes.emplace_back(
      "no wall found in any frame; if the images show a ventricle's short axis, check the settings cavity, "
      "cavity_radius_px and cavity_centre_px");
}

}  // namespace tactus::protocols
