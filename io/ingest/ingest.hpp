#pragma once

#include <deque>
#include <optional>

#include "io/ingest/cartesian/reference_lines.hpp"
#include "io/ingest/cine/cine_assembler.hpp"
#include "io/ingest/encoding_joiner.hpp"
#include "io/ingest/first_echoes.hpp"
#include "io/ingest/frame_assembler.hpp"
#include "io/ingest/normalizer.hpp"
#include "io/ingest/plane_tracker.hpp"
#include "io/ingest/slices/stack.hpp"
#include "io/ingest/slices/stack_survey.hpp"
#include "io/time/frame_clock.hpp"

namespace tactus::io {

/// Turns acquisitions into frames. It never looks ahead and knows no files, so a file and a stream of the
/// same acquisitions give the same frames.
class Ingest {
 public:
  Ingest(const mrd::ScanHeader& header, const SourceOptions& options, Notes& notes);
  Ingest(const Ingest&) = delete;  // Its parts refer to each other.
  Ingest& operator=(const Ingest&) = delete;

  void push(const mrd::Acquisition& marked);
  /// The scan is over: frames that are still open end here.
  void flush();
  /// Call this after each push() and flush(), until it returns false. It takes the storage of `frame` in
  /// exchange.
  bool pop(KspaceFrame& frame);

  /// Whether the frame that pop() gave last had to wait for later readouts, as a cine's phases do.
  bool was_held() const { return was_held_; }
  /// Returns the readouts so far of the frame that pop() gives next, or null.
  const Kspace* growing_frame() const {
    return joiner_ || (first_echoes_ && first_echoes_->holds_frames()) ? nullptr : assembler_.growing_frame();
  }

  /// The description is complete once pop() has returned a frame.
  const ScanDescription& description() const { return normalizer_.description(); }
  /// Returns the unit of the time stamps, once pop() has returned a frame.
  double tick_ms() const { return clock_.tick_ms(); }

 private:
  bool has_simultaneous_slices() const { return !description().simultaneous_slices_mm.empty(); }
  /// Passes on what the survey has held, as a stack or as a 2D scan.
  void end_survey();
  /// Takes an acquisition of a 2D scan, or of a stack's slice.
  std::optional<Readout> take(const mrd::Acquisition& acquisition);
  /// Gives the readouts of the next image, as they were acquired.
  bool assemble(KspaceFrame& frame);
  /// Gives the next image's readouts with their times and their plane.
  bool complete(KspaceFrame& frame);
  /// Gives the next image's readouts ready for reconstruction.
  bool pop_encoding(KspaceFrame& frame);
  /// Gives them with the first echoes of their plane, if the protocol needs those.
  bool pop_paired(KspaceFrame& frame);
  void foresee_phases(const KspaceFrame& first, ReferenceLines& references, CartesianSpacing spacing);

  Notes& notes_;
  Normalizer normalizer_;
  std::optional<StackSurvey> survey_;
  std::optional<Stack> stack_;
  FrameAssembler assembler_;
  CineAssembler cine_;
  FrameHistory history_;
  FrameClock clock_;
  PlaneTracker planes_;
  std::optional<ReferenceLines> references_;
  std::optional<FirstEchoes> first_echoes_;
  std::optional<EncodingJoiner> joiner_;
  std::deque<KspaceFrame> foreseen_;  // phases of a cine that lack only their reference
  bool was_held_ = false;
  bool is_over_ = false;
};

}  // namespace tactus::io
