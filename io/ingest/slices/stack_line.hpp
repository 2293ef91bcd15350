#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "io/ingest/slices/partition_axis.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io {

inline bool is_zero(Complex value) { return value.re == 0 && value.im == 0; }

/// One line, spoke or spiral of a 3D scan, as its partitions come in. Its storage serves again after begin().
class StackLine {
 public:
  using Partitions = std::bitset<kMaxPartitions>;

  /// Takes the header and the path of the first readout that comes.
  void begin(const mrd::Acquisition& first);
  /// Whether the readout is this line in some partition. A stored trajectory decides in place of the counter.
  bool is_like(const mrd::Acquisition& readout, bool compares_counter) const;
  /// Returns the further bytes that add() will take for so many rows.
  std::size_t plan_rows(int rows);
  void add(const mrd::Acquisition& readout, int partition);

  const mrd::AcquisitionHeader& header() const { return header_; }
  const Partitions& partitions() const { return partitions_; }
  bool has_path() const { return !path_.empty(); }
  std::size_t planned_bytes() const { return planned_rows_ * pitch_ * sizeof(Complex); }

  /// Returns `rows` rows, from the partition `first` on. Those that have not come are zero.
  std::span<Complex> rows_from(int first, int rows);
  /// Counts for each sample the first `rows` in which some coil is not zero.
  std::vector<int> count_nonzero(int rows) const;
  /// Keeps samples that were measured from looking unsampled, where they cancel in a slice.
  void avoid_zeros(const std::vector<int>& counts, int rows);
  /// Returns a row as a readout without a third axis.
  mrd::Acquisition readout_at(int row) const;

 private:
  alignas(8) mrd::AcquisitionHeader header_{};
  Partitions partitions_;
  std::size_t pitch_ = 0;  // from a row to the next
  int planned_rows_ = 0;
  std::vector<float> path_;      // [sample][x, y]
  float rounding_ = 0;           // of the path
  std::vector<Complex> values_;  // [partition][coil][sample]
};

}  // namespace tactus::io
