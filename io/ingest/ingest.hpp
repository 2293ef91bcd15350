#pragma once

#include <optional>

#include "io/ingest/encoding_joiner.hpp"
#include "io/ingest/frame_assembler.hpp"
#include "io/ingest/frame_clock.hpp"
#include "io/ingest/normalizer.hpp"
#include "io/ingest/plane_tracker.hpp"
#include "io/ingest/reference_lines.hpp"

namespace tactus::io {

/// Acquisitions in, frames out. It never looks ahead and knows no files, so a file and a stream of the same
/// acquisitions give the same frames.
class Ingest {
 public:
  Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
      : normalizer_(header, options, notes), assembler_(notes), clock_(header, options, notes) {
    if (options.unfolds) references_.emplace();
    if (options.joins_encodings) joiner_.emplace(notes);
  }

  void push(const mrd::Acquisition& acquisition) {
    clock_.watch(acquisition.header);
    if (const std::optional<Readout> readout = normalizer_.normalize(acquisition)) assembler_.push(*readout);
  }

  /// The scan is over: frames that are still open end here.
  void flush() {
    assembler_.flush();
    is_over_ = true;
  }

  /// Call until false after each push() and flush(). Takes the storage of `frame` in exchange.
  bool pop(KspaceFrame& frame) {
    if (!joiner_) return pop_encoding(frame);
    for (KspaceFrame encoding; pop_encoding(encoding); encoding = {}) joiner_->push(std::move(encoding));
    if (is_over_) joiner_->flush();
    return joiner_->pop(frame);
  }

  /// The readouts so far of the frame that pop() gives next, or null.
  const Kspace* growing_frame() const { return joiner_ ? nullptr : assembler_.growing_frame(); }

  /// Complete once pop() has returned a frame.
  const ScanDescription& description() const { return normalizer_.description(); }
  /// The unit of the time stamps, once pop() has returned a frame.
  double tick_ms() const { return clock_.tick_ms(); }

 private:
  bool pop_encoding(KspaceFrame& frame) {
    if (!assembler_.pop(frame)) {
      if (is_over_ && references_) references_->finish();
      return false;
    }
    frame.reference = nullptr;
    frame.further_encodings.clear();
    clock_.set_times(frame);
    frame.is_edited = normalizer_.complete(frame.kspace);
    frame.plane = planes_.plane_of(frame.label);
    if (const auto& lattice = description().cartesian; lattice && references_)
      references_->attach(frame, *lattice);
    return true;
  }

  Normalizer normalizer_;
  FrameAssembler assembler_;
  FrameClock clock_;
  PlaneTracker planes_;
  std::optional<ReferenceLines> references_;
  std::optional<EncodingJoiner> joiner_;
  bool is_over_ = false;
};

}  // namespace tactus::io
