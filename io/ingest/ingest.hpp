#pragma once

#include <optional>

#include "io/ingest/cine_assembler.hpp"
#include "io/ingest/frame_assembler.hpp"
#include "io/ingest/normalizer.hpp"

namespace tactus::io {

/// Acquisitions in, frames out. It never looks ahead and knows no files, so a file and a stream of the same
/// acquisitions give the same frames.
class Ingest {
 public:
  Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
      : normalizer_(header, options, notes),
        assembler_(description().field_of_view_mm[2]),
        cine_(normalizer_.header(), options.readouts) {}

  void push(const mrd::Acquisition& acquisition) {
    if (const std::optional<Readout> readout = normalizer_.normalize(acquisition)) assembler_.push(*readout);
  }

  /// The scan is over: frames that are still open end here.
  void flush() {
    assembler_.flush();
    is_over_ = true;
  }

  /// Call until false after each push() and flush(). Takes the storage of `frame` in exchange.
  bool pop(KspaceFrame& frame) {
    if (!assemble(frame)) return false;
    frame.is_edited = normalizer_.complete(frame, history_);
    return true;
  }

  /// The readouts so far of the frame that pop() gives next, or null.
  const Kspace* growing_frame() const { return assembler_.growing_frame(); }

  /// Complete once pop() has returned a frame.
  const ScanDescription& description() const { return normalizer_.description(); }

 private:
  bool assemble(KspaceFrame& frame);

  Normalizer normalizer_;
  FrameAssembler assembler_;
  CineAssembler cine_;
  FrameHistory history_;
  bool is_over_ = false;
};

}  // namespace tactus::io
