#include "io/ingest/ingest.hpp"

#include <utility>

#include "io/ingest/cartesian/early_ends.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "io/limits.hpp"

namespace tactus::io {

Ingest::Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
    : normalizer_(header, options, notes),
      assembler_(description().field_of_view_mm[2]),
      cine_(normalizer_.header(), options.readouts, notes),
      clock_(header, options, notes) {
  if (options.unfolds) references_.emplace(notes);
  if (options.joins_encodings) joiner_.emplace(notes);
}

void Ingest::push(const mrd::Acquisition& marked) {
  const mrd::Acquisition acquisition = without_early_end(marked, normalizer_.header(), normalizer_.options());
  was_held_ = false;
  clock_.watch(acquisition.header);
  if (const std::optional<Readout> readout = normalizer_.normalize(acquisition)) assembler_.push(*readout);
}

void Ingest::flush() {
  assembler_.flush();
  is_over_ = true;
}

bool Ingest::pop(KspaceFrame& frame) {
  if (!joiner_) return pop_encoding(frame);
  for (KspaceFrame encoding; pop_encoding(encoding);) joiner_->push(std::exchange(encoding, {}));
  if (is_over_) joiner_->flush();
  return joiner_->pop(frame);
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
  if (!is_foreseen && history_.is_cine && !has_calibration_lines(frame.kspace, *spacing))
    foresee_phases(frame, *references_, *spacing);
  references_->attach(frame, *spacing);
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
    bytes += sizeof(KspaceFrame) + size_bytes(phase.kspace);
  }
}

bool Ingest::complete(KspaceFrame& frame) {
  if (!assemble(frame)) return false;
  frame.further_encodings.clear();
  frame.is_interleaved = false;
  clock_.set_times(frame);
  frame.is_edited = normalizer_.complete(frame, history_);
  frame.plane = planes_.plane_of(frame.label);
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
