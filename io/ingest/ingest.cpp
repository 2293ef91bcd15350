#include "io/ingest/ingest.hpp"

#include <utility>

#include "io/ingest/cartesian/early_ends.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/limits.hpp"

namespace tactus::io {
namespace {

/// A sequence may flag the end of each partition, which is no frame's end.
mrd::AcquisitionHeader with_frame_flag(mrd::AcquisitionHeader header, bool ends_frame) {
  if (!ends_frame) header.flags &= ~(mrd::kLastInSlice | mrd::kLastInRepetition);
  return header;
}

}  // namespace

Ingest::Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
    : notes_(notes),
      normalizer_(header, options, notes),
      assembler_(description().field_of_view_mm[2], has_simultaneous_slices()),
      cine_(normalizer_.header(), options.readouts, notes),
      clock_(header, options, notes) {
  if (options.unfolds) references_.emplace(notes);
  if (options.pairs_echoes) first_echoes_.emplace(notes);
  if (options.joins_encodings) joiner_.emplace(notes);
  if (!has_simultaneous_slices() && StackSurvey::is_needed(normalizer_.header()))
    survey_.emplace(normalizer_.header(), normalizer_.options());
}

void Ingest::push(const mrd::Acquisition& marked) {
  const mrd::Acquisition acquisition = without_early_end(marked, normalizer_.header(), normalizer_.options());
  was_held_ = false;
  if (survey_) {
    if (survey_->hold(acquisition)) end_survey();
    return;
  }
  if (stack_) {
    clock_.watch(with_frame_flag(acquisition.header, false));
    return stack_->push(acquisition);
  }
  const std::optional<Readout> readout = take(acquisition);
  if (!has_simultaneous_slices()) return clock_.watch(acquisition.header);
  if (readout && readout->follows_frame) return;
  clock_.watch(with_frame_flag(acquisition.header, readout && readout->ends_frame));
}

std::optional<Readout> Ingest::take(const mrd::Acquisition& acquisition) {
  const std::optional<Readout> readout = normalizer_.normalize(acquisition);
  if (readout) assembler_.push(*readout);
  return readout;
}

void Ingest::end_survey() {
  StackSurvey survey = std::move(*survey_);
  survey_.reset();
  survey.check_planes();
  if (survey.is_stack()) {
    const PartitionAxis axis =
        partition_axis(normalizer_.header(), description().field_of_view_mm[2], survey.lattice(),
                       normalizer_.options().fills_missing_partitions, notes_);
    normalizer_.expect_stack(axis);
    clock_.expect_stack(axis.count, axis.slices);
    stack_.emplace(
        normalizer_.header(), normalizer_.options(), axis,
        [this](const mrd::Acquisition& slice) { take(slice); }, notes_);
  }
  for (mrd::Acquisition held; survey.pop(held);) push(held);
}

void Ingest::flush() {
  if (survey_) end_survey();
  if (stack_) stack_->flush();
  assembler_.flush();
  is_over_ = true;
}

bool Ingest::pop(KspaceFrame& frame) {
  if (!joiner_) return pop_paired(frame);
  for (KspaceFrame encoding; pop_paired(encoding);) joiner_->push(std::exchange(encoding, {}));
  if (is_over_) joiner_->flush();
  return joiner_->pop(frame);
}

bool Ingest::pop_paired(KspaceFrame& frame) {
  if (!first_echoes_) return pop_encoding(frame);
  for (bool is_drained = false; !first_echoes_->pop(frame, is_drained && is_over_);) {
    if (is_drained) return false;
    is_drained = !pop_encoding(frame);
    if (!is_drained && first_echoes_->passes(frame)) return true;
  }
  was_held_ = true;
  return true;
}

bool Ingest::pop_encoding(KspaceFrame& frame) {
  const bool is_foreseen = !foreseen_.empty();
  if (is_foreseen) {
    frame = std::move(foreseen_.front());
    foreseen_.pop_front();
  } else if (!complete(frame)) {
    if (is_over_ && references_) references_->finish();
    return false;
  }
  const std::optional<CartesianSpacing> spacing = description().cartesian;
  if (!references_ || !spacing) return true;
  if (!is_foreseen && history_.is_cine &&
      (has_simultaneous_slices() || !has_calibration_lines(frame.kspace, *spacing)))
    foresee_phases(frame, *references_, *spacing);
  if (has_simultaneous_slices()) {
    references_->attach_to_slices(frame, *spacing);
  } else {
    references_->attach(frame, *spacing);
  }
  return true;
}

/// A cine's lines may take turns over its phases. Those are all at hand, so the first need not stay folded.
void Ingest::foresee_phases(const KspaceFrame& first, ReferenceLines& references, CartesianSpacing spacing) {
  constexpr std::size_t kMostForeseenBytes = kMaxKspaceBytes / 4;
  references.foresee(first, spacing);
  for (std::size_t bytes = 0; bytes < kMostForeseenBytes && cine_.has_more_phases();) {
    KspaceFrame& phase = foreseen_.emplace_back();
    complete(phase);
    references.foresee(phase, spacing);
    bytes += phase.encodings() * (sizeof(KspaceFrame) + size_bytes(phase.kspace));
  }
}

bool Ingest::complete(KspaceFrame& frame) {
  if (!assemble(frame)) return false;
  frame.is_interleaved = false;
  clock_.set_times(frame);
  // A slab's outer slices may hold nothing but noise.
  SeriesKey central = frame.label.series;
  central.slice += description().slices_in_volume / 2;
  frame.is_edited = normalizer_.complete(
      frame, history_, stack_ && !history_.is_cine ? assembler_.queued_frame(central) : nullptr);
  frame.plane = planes_.plane_of(frame.label);
  for (KspaceFrame& slice : frame.further_encodings) slice.plane = frame.plane;
  return true;
}

bool Ingest::assemble(KspaceFrame& frame) {
  while (!cine_.pop(frame, history_)) {
    if (!assembler_.pop(frame, history_)) {
      if (!is_over_) return false;
      cine_.flush();
      if (!cine_.pop(frame, history_)) return false;
      break;
    }
    if (normalizer_.take_reference(frame, history_) && cine_.passes(frame, history_, description(), clock_))
      return true;
  }
  was_held_ = true;
  return true;
}

}  // namespace tactus::io
