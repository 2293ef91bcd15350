#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "io/formats/cfl/cfl_file.hpp"

namespace tactus::io::cfl {

/// A BART trajectory, [axis, sample, readout], whose echoes, frames and slices repeat as often as needed.
class TrajectoryFile {
 public:
  /// Checks that it fits k-space of those dimensions.
  TrajectoryFile(const std::filesystem::path& path, const Dimensions& kspace);

  const std::filesystem::path& path() const { return file_.path(); }
  /// Returns the smallest even matrix that holds every frame, for a trajectory in cycles per field of view.
  /// From then on, frame() refuses a frame that needs more.
  int fix_matrix();
  /// Returns the points as [readout][sample]. They last until the next call.
  std::span<const KPoint> frame(const BlockIndex& index) { return load(file_.block_at(index)).points; }

 private:
  struct Block {
    std::int64_t number = -1;
    std::vector<KPoint> points;
    int matrix = 0;
  };
  const Block& load(std::int64_t number);

  Reader file_;
  std::vector<Complex> stored_;
  std::vector<Block> cache_;  // all blocks of a short cycle, else the latest
  int fixed_matrix_ = 0;
};

}  // namespace tactus::io::cfl
