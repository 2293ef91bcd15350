// The random walker's preconditioner: ever coarser lattices, down to one cell.
#pragma once

#include <array>
#include <vector>

#include "kernels/analysis/multigrid_kernels.hpp"
#include "kernels/analysis/pass_chain.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::walker {

/// Arrays of zeros for the cells of a box, with the margins that a Lattice needs.
class CellArrays {
 public:
  CellArrays(Stream& stream, const Box& box, int count);
  static std::size_t device_bytes(const Box& box, int count);

  float* operator[](int index) const;

 private:
  Box box_;
  JobBuffer<float> memory_;
};

class Multigrid {
 public:
  Multigrid(Stream& stream, const VoxelGrid& grid);
  static std::size_t device_bytes(const VoxelGrid& grid);

  const Level& finest() const { return levels_.front(); }
  /// Derives all else from the finest lattice's weights and ground.
  void add_setup(PassChain& chain) const;
  /// Adds all of a V-cycle but its last pass, which is finest().relaxed.
  void add_cycle(PassChain& chain) const;

 private:
  void add_level(Stream& stream, const Box& box);

  std::vector<Merging> mergings_;  // from each level to the next
  std::vector<CellArrays> memory_;
  std::vector<Level> levels_;
};

inline Box box_of(const VoxelGrid& grid) { return {{grid.size[0], grid.size[1], grid.size[2]}}; }

/// A cell's sides over the shortest. An axis of one cell has no edges, so its side counts as infinite.
std::array<double, 3> relative_sides(const VoxelGrid& grid);

}  // namespace tactus::walker
