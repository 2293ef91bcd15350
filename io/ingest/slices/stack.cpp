#include "io/ingest/slices/stack.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "io/fail.hpp"
#include "io/ingest/readout_roles.hpp"
#include "io/ingest/slice_geometry.hpp"
#include "io/ingest/slices/stack_survey.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

constexpr std::uint64_t kLastOfVolume = mrd::kLastInSlice | mrd::kLastInRepetition;
constexpr std::size_t kMostOpenLines = 16384;
constexpr std::string_view kIfZerosAreData =
    "; if its zeros are data or padding, set missing_partitions=zero-fill";

/// The scanner's partitions keep its sign, whoever has stored a trajectory within them.
int partition_sign(const mrd::ScanHeader& header, const ReadoutOptions& options, const PartitionAxis& axis) {
  const bool is_siemens = options.sign == KspaceSign::kAuto
                              ? header.is_siemens() && !axis.stored && !header.is_from_pulseq
                              : options.sign == KspaceSign::kSiemens;
  return is_siemens ? -1 : 1;
}

SliceGeometry place_of(const mrd::AcquisitionHeader& header) {
  if (states_orientation(header)) {
    Notes none;
    return stated_geometry(header, none);
  }
  return {.position_mm = header.position};
}

bool is_all_zero(const CoilSamples& values) {
  for (int coil = 0; coil < values.coils; ++coil) {
    if (!std::ranges::all_of(values.coil(coil), is_zero)) return false;
  }
  return true;
}

/// `sampled` counts the partitions of each point. A few zeros may be weak data.
void refuse_missing_points(const std::vector<int>& sampled, int partitions) {
  constexpr double kMostMissing = 0.05;
  double missing = 0;
  for (const int count : sampled) missing += count > 0 ? partitions - count : 0;
  if (missing <= kMostMissing * partitions * static_cast<double>(sampled.size())) return;
  fail(
      "points of the 3D k-space are missing in some partitions, and undersampling across partitions is not "
      "supported{}",
      kIfZerosAreData);
}

}  // namespace

Stack::Stack(const mrd::ScanHeader& header, const ReadoutOptions& options, const PartitionAxis& axis,
             Receiver receiver, Notes& notes)
    : header_(header),
      options_(options),
      axis_(axis),
      sign_(partition_sign(header, options, axis)),
      receiver_(std::move(receiver)),
      notes_(notes) {}

void Stack::push(const mrd::Acquisition& acquisition) {
  const mrd::AcquisitionHeader& header = acquisition.header;
  if (header.has_any(mrd::kNoise | mrd::kCompressed)) return receiver_(acquisition);
  Notes said_by_the_receiver;
  switch (role_of(acquisition, header_, options_, said_by_the_receiver)) {
    case ReadoutRole::kSkipped:
      return receiver_(acquisition);
    case ReadoutRole::kEpiNavigator:
      for (int slice = 0; slice < axis_.slices; ++slice) send_as_slice(acquisition, slice);
      return;
    case ReadoutRole::kReference:
      // Such a scan may number its partitions in its own way.
      if (!axis_.stored && header.idx.kspace_encode_step_2 >= kMaxPartitions)
        fail("the reference scan has more than {} partitions; split the scan", kMaxPartitions);
      add_to(references_, acquisition,
             axis_.stored ? partition_of(acquisition) : header.idx.kspace_encode_step_2);
      return;
    default:
      if (!header_.zeros_are_unsampled || !is_all_zero(kept_samples(acquisition))) add_imaging(acquisition);
  }
}

int Stack::partition_of(const mrd::Acquisition& readout) const {
  const StoredKz kz(readout);
  if (axis_.stored) {
    const float place = (kz.lowest - axis_.stored->first) / axis_.stored->step;
    const float nearest = std::round(place);
    if (kz.is_flat() && nearest >= 0 && nearest < axis_.count && std::abs(place - nearest) < 0.05F)
      return static_cast<int>(nearest);
  } else if (kz.lowest >= -kz.rounding) {
    const int counter = readout.header.idx.kspace_encode_step_2;
    if (counter >= axis_.first && counter < axis_.first + axis_.count) return counter - axis_.first;
    fail("a readout is in partition {}, but the header announces {} to {}; correct its matrix or its limits",
         counter, axis_.first, axis_.first + axis_.count - 1);
  }
  fail(
      "the scan is 3D-encoded, and its trajectory leaves the planes of its {} partitions, which is not "
      "supported",
      axis_.count);
}

Stack::Lines::iterator Stack::add_to(Lines& lines, const mrd::Acquisition& readout, int partition) {
  const bool counts_lines =
      options_.numbers_spokes_by_line || options_.spokes.kind == SpokeOrder::Kind::kStored;
  const SliceGeometry place = place_of(readout.header);
  auto line = std::ranges::find_if(lines, [&](const StackLine& open) {
    return !open.partitions()[partition] && open.is_like(readout, counts_lines) &&
           (options_.keeps_mixed_planes ||
            !is_another_plane(place_of(open.header()), place, axis_.thickness_mm));
  });
  if (line == lines.end()) {
    if (spare_.empty()) spare_.emplace_back();
    lines.splice(lines.end(), spare_, line = spare_.begin());
    line->begin(readout);
  }
  open_bytes_ += line->plan_rows(std::max(axis_.count, partition + 1));
  if (open_bytes_ > kMaxKspaceBytes || lines.size() > kMostOpenLines) {
    fail(
        "the lines that wait for their other partitions exceed {} MiB, or number over {}; split the 3D scan, "
        "and check that all its partitions have the same lines or trajectory",
        kMaxKspaceBytes / kMebibyte, kMostOpenLines);
  }
  line->add(readout, partition);
  return line;
}

void Stack::add_imaging(const mrd::Acquisition& readout) {
  const mrd::EncodingCounters own = readout.header.idx;
  const int partition = partition_of(readout);
  Volume& volume = volumes_[{own.slice, own.contrast, own.set}];
  if (volumes_.size() * axis_.slices > kMaxSeries)
    fail("the scan has more than {} slices, contrasts and sets; split it", kMaxSeries);
  if (volume.repetition != own.repetition || (volume.phase != own.phase && volume.open.empty()))
    end_volume(volume);
  volume.repetition = own.repetition;
  volume.phase = own.phase;
  volume.flags += readout.header.has_any(kLastOfVolume) ? 1 : 0;

  const auto line = add_to(volume.open, readout, partition);
  if (std::cmp_less(line->partitions().count(), axis_.count)) return;
  ++volume.whole_lines;
  Lines whole;
  whole.splice(whole.end(), volume.open, line);
  // A sequence may flag the end of each partition. The first volume tells how many flags there are.
  const bool is_last = std::ranges::none_of(
      volume.open, [&](const StackLine& open) { return open.header().idx.phase == own.phase; });
  const bool ends_frame = line->header().has_any(kLastOfVolume) &&
                          (is_last || (flags_in_volume_ > 0 && volume.flags >= flags_in_volume_));
  if (ends_frame && flags_in_volume_ == 0) flags_in_volume_ = volume.flags;
  if (ends_frame) end_volume(volume, own.phase);
  send_line(*line, ends_frame);
  recycle(whole, line);
}

void Stack::end_volume(Volume& volume, std::optional<int> phase) {
  Lines lacking;
  for (auto line = volume.open.begin(); line != volume.open.end();) {
    const auto next = std::next(line);
    if (!phase || line->header().idx.phase == *phase) lacking.splice(lacking.end(), volume.open, line);
    line = next;
  }
  take_reference_block(lacking);
  const int whole_lines = std::exchange(volume.whole_lines, 0);
  volume.flags = 0;
  const bool fills = !lacking.empty() && options_.fills_missing_partitions && !lacking.front().has_path() &&
                     options_.spokes.kind == SpokeOrder::Kind::kStored;
  // As in a 2D scan, a few readouts may get lost.
  const bool are_lost = has_whole_volume_ && whole_lines > 0 && std::ssize(lacking) <= 1 + whole_lines / 8;
  if (!lacking.empty() && !fills && !are_lost) refuse(lacking, whole_lines);
  has_whole_volume_ = has_whole_volume_ || whole_lines > 0;
  while (!lacking.empty()) {
    if (fills) {
      send_line(lacking.front(), false);
    } else {
      notes_.count("lines or spokes that lack a partition left out");
    }
    recycle(lacking, lacking.begin());
  }
}

/// Under a header that does not tell their mode, adjacent calibration lines with few partitions are a
/// reference scan.
void Stack::take_reference_block(Lines& lines) {
  constexpr int kFewestLines = 8;
  if (header_.calibration_mode == "embedded" || header_.calibration_mode == "interleaved") return;
  std::set<int> numbers;
  for (const StackLine& line : lines) {
    if (!line.header().is_only_calibration()) return;
    numbers.insert(line.header().idx.kspace_encode_step_1);
  }
  if (std::ssize(numbers) < kFewestLines || *numbers.rbegin() - *numbers.begin() >= std::ssize(numbers))
    return;
  references_.splice(references_.end(), lines);
  send_references();
}

void Stack::refuse(const Lines& lacking, int whole_lines) const {
  StackLine::Partitions present;
  for (const StackLine& line : lacking) present |= line.partitions();
  int missing = 0;
  while (missing < axis_.count && present[missing]) ++missing;
  const bool is_cartesian = !lacking.front().has_path() && options_.spokes.kind == SpokeOrder::Kind::kStored;
  if (whole_lines == 0 && missing < axis_.count) {
    fail(
        "partition {} of the 3D scan is missing in a frame, which has {} of {}, and undersampling across "
        "partitions is not supported{}",
        axis_.first + missing, present.count(), axis_.count,
        header_.zeros_are_unsampled ? kIfZerosAreData : "");
  }
  if (!is_cartesian) {
    fail(
        "the trajectories or positions of the 3D scan differ between its partitions: {} of {} spokes or "
        "spirals are missing in some; only stacks whose partitions are all alike are supported",
        lacking.size(), lacking.size() + whole_lines);
  }
  fail(
      "{} of {} lines of the 3D scan are missing in some partitions, or lie at other positions there; "
      "undersampling across partitions is not supported, and for elliptical sampling set "
      "missing_partitions=zero-fill",
      lacking.size(), lacking.size() + whole_lines);
}

void Stack::flush() {
  for (auto& [key, volume] : volumes_) {
    const auto is_of_latest_phase = [&](const StackLine& line) {
      return line.header().idx.phase == volume.phase;
    };
    // A scan may be stopped within any frame but its first, or within a spoke.
    const bool was_stopped =
        has_whole_volume_ ? !options_.fills_missing_partitions
                          : volume.open.size() == 1 && volume.whole_lines >= axis_.count && volume.flags == 0;
    if (was_stopped && volume.open.remove_if(is_of_latest_phase) > 0)
      notes_.say("the scan ends within a volume, whose lines or spokes that lack a partition are left out");
  }
  for (auto& [key, volume] : volumes_) end_volume(volume);
  send_references();
}

void Stack::send_line(StackLine& line, bool ends_frame) {
  send_references();
  const std::span<Complex> rows = line.rows_from(0, transform_.rows());
  const std::vector<int> sampled =
      header_.zeros_are_unsampled ? line.count_nonzero(axis_.count) : std::vector<int>();
  if (!options_.fills_missing_partitions) refuse_missing_points(sampled, axis_.count);
  transform_.apply(rows);
  line.avoid_zeros(sampled, axis_.slices);
  send_slices(line, 0, ends_frame);
}

/// A reference scan usually has only the central partitions. Taking their middle as the centre can at worst
/// give a slice's coils a common phase.
void Stack::send_references() {
  if (references_.empty()) return;
  StackLine::Partitions present;
  for (const StackLine& line : references_) present |= line.partitions();
  int first = 0;
  while (!present[first]) ++first;
  PartitionAxis axis = axis_;
  axis.count = static_cast<int>(present.count());
  if (axis.count < 2 || (present >> (first + axis.count)).any())
    fail("the reference scan of the 3D scan has missing partitions; export it with several adjacent ones");
  const int middle = axis.count / 2;
  if (axis.count != axis_.count) axis.centre = middle;
  if (const std::size_t space = references_.front().header().encoding_space_ref;
      space < header_.encodings.size()) {
    const float share =
        header_.encodings[space].encoded.field_of_view_mm[2] / header_.encoded.field_of_view_mm[2];
    if (share >= 0.5F && share <= 16) axis.slices_in_encoded *= share;
  }
  PartitionTransform transform(axis, sign_, axis.count < axis_.count);
  while (!references_.empty()) {
    StackLine& line = references_.front();
    transform.apply(line.rows_from(first, transform.rows()));
    send_slices(line, first, references_.size() == 1 && line.header().has_any(kLastOfVolume));
    recycle(references_, references_.begin());
  }
}

void Stack::send_slices(const StackLine& line, int first_row, bool ends_frame) {
  for (int slice = 0; slice < axis_.slices; ++slice) {
    mrd::Acquisition readout = line.readout_at(first_row + slice);
    if (!ends_frame) readout.header.flags &= ~kLastOfVolume;
    send_as_slice(readout, slice);
  }
}

void Stack::send_as_slice(mrd::Acquisition readout, int slice) {
  mrd::AcquisitionHeader& header = readout.header;
  const int counter = header.idx.slice * axis_.slices + slice;
  if (counter > UINT16_MAX)
    fail("the slab counter {} is too high for its slices; count the slabs from 0", +header.idx.slice);
  header.idx.slice = counter;
  header.idx.kspace_encode_step_2 = 0;
  header.position =
      moved_along_normal(place_of(header), axis_.offset_of(slice) * axis_.thickness_mm).position_mm;
  receiver_(readout);
}

void Stack::recycle(Lines& lines, Lines::iterator line) {
  open_bytes_ -= line->planned_bytes();
  spare_.splice(spare_.begin(), lines, line);
}

}  // namespace tactus::io
