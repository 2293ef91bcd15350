#pragma once

#include "recon/tomo/corrections/binned_scan.hpp"

namespace tactus::tomo {

/// Measures cupping as the mean slopes of a volume within its main material, in cells that go through all
/// slices. Edges are left out, so tissues of different density do not count as cupping. On the host.
class SlopeCells {
 public:
  /// Chooses the voxels from `volume`. The arguments have to outlive it.
  SlopeCells(Stream& stream, const BinnedScan& scan, const Volume& volume);

  /// Returns each cell's slopes along x and y in a volume on the same grid, as shares of the body's level for
  /// the body's radius.
  std::vector<double> slopes(const Volume& volume) const;
  /// Has for each slope the share of its cell that counts.
  const std::vector<double>& weights() const { return weights_; }
  /// Returns by what factor the noise and fine detail of another volume are stronger.
  double gain(const Volume& other) const;

 private:
  Stream& stream_;
  const Volume& volume_;
  float level_;
  double radius_ = 0;  ///< of the body, in voxels
  int side_ = 1;
  Extent cells_{};
  std::vector<std::uint8_t> is_even_;
  std::vector<int> counts_;  ///< of each cell's even voxels, or 0 if they are too few
  std::vector<double> weights_;
};

}  // namespace tactus::tomo
