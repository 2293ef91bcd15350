#include "io/ingest/slices/stack_line.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "io/ingest/readout_roles.hpp"
#include "io/ingest/slices/partition_transform.hpp"

namespace tactus::io {
namespace {

/// Returns what all partitions of a line have in common.
auto line_kind(const mrd::AcquisitionHeader& header) {
  const mrd::EncodingCounters& own = header.idx;
  return std::tuple(+own.slice, +own.contrast, +own.set, +own.phase, +own.average, +header.number_of_samples,
                    +header.active_channels, +header.discard_pre, +header.discard_post, +header.center_sample,
                    +header.encoding_space_ref, header.has_any(mrd::kReverse), header.is_only_calibration());
}

std::size_t pitch_of(const mrd::AcquisitionHeader& header) {
  constexpr std::size_t kBlock = PartitionTransform::kBlock;
  const std::size_t blocks =
      (std::size_t{header.number_of_samples} * header.active_channels + kBlock - 1) / kBlock;
  // An odd number keeps the rows from competing for the same lines of the cache.
  return (blocks | 1) * kBlock;
}

}  // namespace

void StackLine::begin(const mrd::Acquisition& first) {
  header_ = first.header;
  partitions_.reset();
  pitch_ = pitch_of(header_);
  planned_rows_ = 0;
  path_.clear();
  float reach = 0;
  for (int sample = has_trajectory(first) ? 0 : header_.number_of_samples; sample < header_.number_of_samples;
       ++sample) {
    for (const int axis : {0, 1})
      reach = std::max(
          reach,
          std::abs(path_.emplace_back(first.trajectory[sample * header_.trajectory_dimensions + axis])));
  }
  rounding_ = 1e-3F * reach;
  header_.trajectory_dimensions = has_path() ? 2 : 0;
}

bool StackLine::is_like(const mrd::Acquisition& readout, bool compares_counter) const {
  if (!has_path() && compares_counter &&
      readout.header.idx.kspace_encode_step_1 != header_.idx.kspace_encode_step_1)
    return false;
  if (line_kind(readout.header) != line_kind(header_)) return false;
  if (!has_path()) return true;
  const int axes = readout.header.trajectory_dimensions;
  if (axes < 2) return false;
  // Spirals part soonest at their ends.
  for (int sample = header_.number_of_samples - 1; sample >= 0; --sample) {
    const float* k = readout.trajectory + sample * axes;
    if (std::abs(k[0] - path_[2 * sample]) > rounding_ || std::abs(k[1] - path_[2 * sample + 1]) > rounding_)
      return false;
  }
  return true;
}

std::size_t StackLine::plan_rows(int rows) {
  const std::size_t before = planned_bytes();
  planned_rows_ = std::max(planned_rows_, rows);
  return planned_bytes() - before;
}

void StackLine::add(const mrd::Acquisition& readout, int partition) {
  const std::size_t samples = header_.number_of_samples;
  values_.resize(std::max(values_.size(), planned_rows_ * pitch_));
  for (int coil = 0; coil < header_.active_channels; ++coil)
    std::copy_n(readout.data + coil * readout.coil_stride, samples,
                &values_[partition * pitch_ + coil * samples]);
  partitions_.set(partition);
  header_.flags |= readout.header.flags;
}

std::span<Complex> StackLine::rows_from(int first, int rows) {
  values_.resize(std::max(values_.size(), (first + rows) * pitch_));
  for (int row = first; row < std::min(first + rows, kMaxPartitions); ++row) {
    if (!partitions_[row]) std::fill_n(&values_[row * pitch_], pitch_, Complex{});
  }
  return std::span(values_).subspan(first * pitch_, rows * pitch_);
}

std::vector<int> StackLine::count_nonzero(int rows) const {
  std::vector<int> counts(header_.number_of_samples);
  for (int row = 0; row < rows; ++row) {
    for (std::size_t sample = 0; sample < counts.size(); ++sample) {
      const Complex* values = &values_[row * pitch_ + sample];
      int coil = 0;
      while (coil < header_.active_channels && is_zero(values[coil * counts.size()])) ++coil;
      counts[sample] += coil < header_.active_channels ? 1 : 0;
    }
  }
  return counts;
}

void StackLine::avoid_zeros(const std::vector<int>& counts, int rows) {
  for (int row = 0; row < rows; ++row) {
    for (std::size_t sample = 0; sample < counts.size(); ++sample) {
      Complex& value = values_[row * pitch_ + sample];
      if (counts[sample] > 0 && is_zero(value)) value.re = std::numeric_limits<float>::min();
    }
  }
}

mrd::Acquisition StackLine::readout_at(int row) const {
  return {header_, path_.data(), &values_[row * pitch_], header_.number_of_samples};
}

}  // namespace tactus::io
