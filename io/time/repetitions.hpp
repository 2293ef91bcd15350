#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

/// The repetition counters of the images that have been written to a file. They do not wrap.
class Repetitions {
 public:
  void add(const FrameLabel& label);

  const std::vector<std::int64_t>& of(const SeriesKey& series) const { return counts_.at(series); }
  /// Returns those of all frames in rising order, or none unless the series share their counter. It then
  /// tells which images make up a frame, so one that is lost does not shift the later ones.
  std::vector<std::int64_t> shared() const;

 private:
  std::map<SeriesKey, std::vector<std::int64_t>> counts_;
};

}  // namespace tactus::io
