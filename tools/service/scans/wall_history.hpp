// A heart's walls, as the API has them.
#pragma once

#include <deque>

#include "kernels/extent.hpp"
#include "sched/time.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

Json describe_walls(std::uint64_t frame, Extent matrix, const analysis::WallTrack& track);

/// The cavity's area in a series' last frames.
class WallHistory {
 public:
  void add(std::uint64_t frame, const analysis::WallTrack& track);
  Json to_json(std::optional<sched::Duration> period) const;

 private:
  struct Area {
    std::uint64_t frame;
    float px2;
    float mm2;
  };

  std::deque<Area> areas_;
};

}  // namespace tactus::service
