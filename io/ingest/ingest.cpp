#include "io/ingest/ingest.hpp"

#include <utility>

namespace tactus::io {

Ingest::Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
    : normalizer_(header, options, notes),
      assembler_(description().field_of_view_mm[2]),
      cine_(normalizer_.header(), options.readouts),
      clock_(header, options, notes) {
  if (options.unfolds) references_.emplace();
  if (options.joins_encodings) joiner_.emplace(notes);
}

void Ingest::push(const mrd::Acquisition& acquisition) {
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
  if (!assemble(frame)) {
    if (is_over_ && references_) references_->finish();
    return false;
  }
  frame.further_encodings.clear();
  frame.is_interleaved = false;
  clock_.set_times(frame);
  frame.is_edited = normalizer_.complete(frame, history_);
  frame.plane = planes_.plane_of(frame.label);
  if (references_ && description().cartesian) references_->attach(frame, *description().cartesian);
  return true;
}

bool Ingest::assemble(KspaceFrame& frame) {
  while (!cine_.pop(frame, history_)) {
    if (!assembler_.pop(frame, history_)) {
      if (!is_over_) return false;
      cine_.flush();
      return cine_.pop(frame, history_);
    }
    if (normalizer_.take_reference(frame, history_) && cine_.passes(frame, history_, description())) break;
  }
  return true;
}

}  // namespace tactus::io
