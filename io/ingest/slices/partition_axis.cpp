#include "io/ingest/slices/partition_axis.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

bool has_partition_limits(const mrd::EncodingHeader& header) {
  return header.last_partition > header.first_partition;
}

double centre_partition(const mrd::EncodingHeader& header, const PartitionAxis& axis) {
  const int middle = axis.count / 2;
  if (axis.stored) return axis.stored->first < 0 ? -axis.stored->first / axis.stored->step : middle;
  // Converters that do not know the centre write 0.
  if (header.center_partition > axis.first) return header.center_partition - axis.first;
  const int encoded_middle = header.encoded.partitions / 2;
  return axis.count == header.encoded.partitions ? middle : encoded_middle - axis.first;
}

}  // namespace

int stated_partitions(const mrd::EncodingHeader& header) {
  if (!has_partition_limits(header)) return header.encoded.partitions;
  // Some writers state the number of partitions as their maximum.
  return std::min(header.encoded.partitions, 1 + header.last_partition - header.first_partition);
}

PartitionAxis partition_axis(const mrd::EncodingHeader& header, float slab_mm,
                             std::optional<KzLattice> stored, bool fills_missing, Notes& notes) {
  PartitionAxis axis{
      .first = has_partition_limits(header) ? header.first_partition : 0,
      .count = stated_partitions(header),
      .slices = header.recon.partitions > 1 ? header.recon.partitions : header.encoded.partitions,
      .stored = stored};
  if (axis.count > kMaxPartitions)
    fail("the scan has {} partitions, above the limit of {}; split it", axis.count, kMaxPartitions);
  axis.centre = centre_partition(header, axis);
  const double below = axis.centre;
  const double above = axis.count - 1 - axis.centre;
  // Partitions that fill the matrix resolve its slices, wherever their centre is.
  const bool is_partial =
      axis.count < header.encoded.partitions && std::abs(below - above) > 1.01 + axis.count / 16.0;
  if (std::min(below, above) < -0.01 || (is_partial && !fills_missing)) {
    fail(
        "the 3D scan has {:.3g} partitions below the centre of k-space and {:.3g} above it, so partitions "
        "are missing; for partial Fourier, missing_partitions=zero-fill gives blurred slices",
        below, above);
  }

  double oversampling = header.encoded.field_of_view_mm[2] / header.recon.field_of_view_mm[2];
  // A recon space without slices may be as thick as one of them, and must not crop the slab.
  if (header.recon.partitions <= 1 && oversampling > 1 && oversampling <= std::max(16, 2 * axis.slices))
    slab_mm *= static_cast<float>(std::exchange(oversampling, 1));
  // A field of view is missing, or the two are in different units: a larger matrix is then oversampling.
  if (!(oversampling >= 0.99 && oversampling <= 16))
    oversampling = std::max(1.0, static_cast<double>(header.encoded.partitions) / axis.slices);
  if (const double resolved = axis.count / oversampling;
      resolved > axis.slices + std::max(1.0, 0.1 * axis.slices)) {
    axis.slices = static_cast<int>(std::lround(resolved));
    notes.say(fmt::format("the partitions resolve {} slices, which is more than the header's recon space has",
                          axis.slices));
  }
  if (std::cmp_greater(axis.slices, kMaxSeries))
    fail("the 3D scan has {} slices, above the limit of {}; split it", axis.slices, kMaxSeries);
  axis.slices_in_encoded = axis.slices * oversampling;
  axis.thickness_mm = slab_mm / static_cast<float>(axis.slices);
  return axis;
}

}  // namespace tactus::io
