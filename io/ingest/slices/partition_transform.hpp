#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/ingest/slices/partition_axis.hpp"
#include "kernels/complex.hpp"

namespace tactus::io {

/// The Fourier sum from partitions to slices, for any number and spacing of either. It pairs opposite
/// partitions and opposite slices, which leaves real factors and a quarter of the work.
class PartitionTransform {
 public:
  /// A row's length must be a multiple of this.
  static constexpr std::size_t kBlock = 16;

  /// `sign` is that of the sum's exponent. A taper keeps a few central partitions from ringing.
  PartitionTransform(const PartitionAxis& axis, int sign, bool tapers = false);

  int rows() const { return rows_; }
  /// `values` has rows() rows. They begin with the partitions, and afterwards with the slices.
  void apply(std::span<Complex> values);

 private:
  int partitions_;
  int slices_;
  int rows_;
  std::vector<Complex> weights_;  // cosine and sine, [distance of the slice][pair of partitions]
  std::vector<Complex> factors_;  // by slice
  std::vector<Complex> paired_;   // a block of each pair's sum and difference
};

}  // namespace tactus::io
