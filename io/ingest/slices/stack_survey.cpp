#include "io/ingest/slices/stack_survey.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/fail.hpp"
#include "io/limits.hpp"

namespace tactus::io {

StoredKz::StoredKz(const mrd::Acquisition& acquisition) {
  const int axes = acquisition.header.trajectory_dimensions;
  const int samples = kept_samples(acquisition).samples;
  if (axes < 3 || samples == 0) return;
  float least = INFINITY;
  float most = -INFINITY;
  const float* k = acquisition.trajectory + static_cast<std::size_t>(acquisition.header.discard_pre) * axes;
  for (int sample = 0; sample < samples; ++sample, k += axes) {
    least = std::min(least, k[2]);
    most = std::max(most, k[2]);
    rounding = std::max({rounding, 1e-3F * std::abs(k[0]), 1e-3F * std::abs(k[1])});
  }
  if (!std::isfinite(most - least)) return;
  lowest = least;
  highest = most;
}

bool StackSurvey::is_needed(const mrd::ScanHeader& header) {
  // Some converters state the number of slices as the matrix along z.
  const bool counts_slices = header.last_partition == 0 && header.last_slice == header.encoded.partitions - 1;
  return stated_partitions(header) > 1 && !counts_slices;
}

bool StackSurvey::hold(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  const std::size_t samples = header.number_of_samples;
  Held& held = held_.emplace_back(Held{header});
  held.trajectory.assign(acquisition.trajectory,
                         acquisition.trajectory + samples * header.trajectory_dimensions);
  held.data.reserve(samples * header.active_channels);
  for (int coil = 0; coil < header.active_channels; ++coil) {
    const Complex* values = acquisition.data + coil * acquisition.coil_stride;
    held.data.insert(held.data.end(), values, values + samples);
  }
  bytes_ += sizeof(Held) + sizeof(float) * held.trajectory.size() + sizeof(Complex) * held.data.size();
  if (bytes_ > kMaxKspaceBytes) return true;

  Notes said_later;
  if (header.has_any(mrd::kNoise) || header.is_only_calibration() ||
      role_of(acquisition, header_, options_, said_later) != ReadoutRole::kImaging)
    return false;
  const std::size_t known = counters_.size() + planes_.size();
  counters_.insert(header.idx.kspace_encode_step_2);
  if (const StoredKz kz(acquisition); kz.is_flat()) {
    const auto near = planes_.lower_bound(kz.lowest - kz.rounding);
    if (near == planes_.end() || *near > kz.lowest + kz.rounding) planes_.insert(kz.lowest);
  }
  const bool is_new_partition = counters_.size() + planes_.size() > known;
  // Unless limits or a stored kz suggest further partitions, a flagged frame starts at once.
  const bool is_flagged_2d = header.has_any(mrd::kLastInSlice | mrd::kLastInRepetition) &&
                             header_.last_partition == 0 && planes_.size() == planes_.count(0);
  const bool is_over = (follows_first_frame(header) && !is_new_partition) || is_flagged_2d;
  return (counters_.size() > 1 && planes_.size() <= 1) || std::ssize(planes_) >= stated_partitions(header_) ||
         is_over;
}

bool StackSurvey::follows_first_frame(const mrd::AcquisitionHeader& header) {
  const mrd::EncodingCounters own = header.idx;
  const mrd::EncodingCounters last = latest_ ? latest_->idx : own;
  if (own.slice != last.slice || own.contrast != last.contrast || own.set != last.set) return false;
  const bool was_flagged = latest_ && latest_->has_any(mrd::kLastInSlice | mrd::kLastInRepetition);
  latest_ = header;
  if (own.repetition != last.repetition) return true;
  const std::int64_t lines = std::max<std::int64_t>(options_.per_frame, std::int64_t{header_.last_line} + 1);
  if (options_.per_frame > 0 && ++readouts_ > lines * std::max<std::int64_t>(1, std::ssize(planes_)))
    return true;
  // A cine may go through all its phases before its second partition, and a stack flags several in a row.
  const bool may_be_cine =
      options_.cine == CineMode::kSegmented ||
      (options_.cine == CineMode::kAuto && header_.last_segment > 0 && header_.last_phase > 0);
  if (may_be_cine) return false;
  return own.phase != last.phase || (was_flagged && own.average == last.average && planes_.size() <= 1);
}

std::optional<KzLattice> StackSurvey::lattice() const {
  constexpr float kTolerance = 0.05F;  // in steps
  if (std::ssize(planes_) != stated_partitions(header_)) return std::nullopt;
  const KzLattice found{*planes_.begin(), (*planes_.rbegin() - *planes_.begin()) / (planes_.size() - 1)};
  for (int plane = 0; const float kz : planes_) {
    if (!(std::abs((kz - found.first) / found.step - plane++) < kTolerance)) return std::nullopt;
  }
  return found;
}

void StackSurvey::check_planes() const {
  // A third axis that is never negative may hold density weights.
  if (planes_.size() <= 1 || *planes_.begin() >= 0 || lattice()) return;
  fail(
      "the first frame of the 3D scan has {} planes of kz, where the header announces {} evenly spaced ones; "
      "a scan with missing partitions is not supported",
      planes_.size(), stated_partitions(header_));
}

bool StackSurvey::pop(mrd::Acquisition& acquisition) {
  if (held_.empty()) return false;
  given_ = std::move(held_.front());
  held_.pop_front();
  acquisition = {given_.header, given_.trajectory.data(), given_.data.data(),
                 given_.header.number_of_samples};
  return true;
}

}  // namespace tactus::io
