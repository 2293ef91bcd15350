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
  /// Returns the different values of kz in the first frame, in rising order. A 2D trajectory has none.
  const std::vector<float>& planes() const { return planes_; }
  int axes() const { return planes_.empty() ? 2 : 3; }
  /// Returns the points as [readout][sample][axis]. They last until the next call.
  std::span<const float> frame(const BlockIndex& index);

 private:
  struct Block {
    std::int64_t number = -1;
    std::vector<KPoint> points;
    std::vector<float> with_kz;  // is empty for a 2D trajectory
    int matrix = 0;
  };
  void find_planes();
  const Block& load(std::int64_t number);

  Reader file_;
  std::vector<Complex> stored_;
  std::vector<Block> cache_;  // all blocks of a short cycle, else the latest
  std::vector<float> planes_;
  int fixed_matrix_ = 0;
};

}  // namespace tactus::io::cfl
