// What a stage of the kind `wall-tracking` gives, as those who receive a protocol's outputs see it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/analysis/wall_track.hpp"

namespace tactus::protocols {

struct FurtherOutput;

/// The names of a WallTrack's floats. An output is known by them, whatever its stage is called.
const std::vector<std::string>& wall_columns();

/// Null unless these are a WallTrack's columns and values.
std::shared_ptr<const analysis::WallTrack> as_walls(const std::vector<std::string>& columns,
                                                    std::span<const float> values);
/// The first; null if there are none.
std::shared_ptr<const analysis::WallTrack> walls_among(std::span<const FurtherOutput> outputs);

struct WallCount {
  std::int64_t frames = 0;
  std::int64_t found_frames = 0;

  void add(const analysis::WallTrack& track);
  /// Tells of the frames without a wall, if there are any.
  void append_note(std::vector<std::string>& notes) const;
};

}  // namespace tactus::protocols
