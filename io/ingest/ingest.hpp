#pragma once

#include <optional>

#include "io/ingest/frame_assembler.hpp"
#include "io/ingest/frame_clock.hpp"
#include "io/ingest/normalizer.hpp"

namespace tactus::io {

/// Acquisitions in, frames out. It never looks ahead and knows no files, so a file and a stream of the same
/// acquisitions give the same frames.
class Ingest {
 public:
  Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes)
      : normalizer_(header, options, notes), assembler_(notes), clock_(header, options, notes) {}

  void push(const mrd::Acquisition& acquisition) {
    clock_.watch(acquisition.header);
    if (const std::optional<Readout> readout = normalizer_.normalize(acquisition)) assembler_.push(*readout);
  }

  /// The scan is over: frames that are still open end here.
  void flush() { assembler_.flush(); }

  /// Call until false after each push() and flush(). Takes the storage of `frame` in exchange.
  bool pop(KspaceFrame& frame) {
    if (!assembler_.pop(frame)) return false;
    clock_.set_times(frame);
    frame.is_edited = normalizer_.complete(frame.kspace);
    return true;
  }

  /// The readouts so far of the frame that pop() gives next, or null.
  const Kspace* growing_frame() const { return assembler_.growing_frame(); }

  /// Complete once pop() has returned a frame.
  const ScanDescription& description() const { return normalizer_.description(); }
  /// The unit of the time stamps, once pop() has returned a frame.
  double tick_ms() const { return clock_.tick_ms(); }

 private:
  Normalizer normalizer_;
  FrameAssembler assembler_;
  FrameClock clock_;
};

}  // namespace tactus::io
