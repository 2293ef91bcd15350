// The heartbeats of one slice, merged into a frame for each heart phase.
#pragma once

#include <vector>

#include "io/ingest/readout.hpp"

namespace tactus::io {

/// Readouts of one series that came with the same phase and repetition counters.
struct PhaseRun {
  KspaceFrame frame;
  FrameHistory history;
};

/// Beats with the same number of phases merge phase by phase. Under retrospective gating they differ in
/// length: each is then stretched to the cine's phases, and interpolated linearly.
class SegmentedCine {
 public:
  /// `runs` are in order of acquisition. `stated_phases` is 0 unless the header asks for a number of images.
  /// Throws an Error if a beat is so irregular that it cannot be stretched.
  SegmentedCine(std::vector<PhaseRun> runs, int stated_phases, float thickness_mm);

  /// Gives the frames in order of phase, the echoes and sets of a phase together. False after the last.
  bool next(KspaceFrame& frame, FrameHistory& history);

 private:
  using Beat = std::vector<PhaseRun>;
  struct Series {
    SeriesKey key;
    std::vector<Beat> beats;
  };

  static void drop_irregular_beats(std::vector<Beat>& beats, int usual_phases);
  void append_phase(const Beat& beat, int phase, KspaceFrame& frame, FrameHistory& history) const;

  std::vector<Series> series_;
  float thickness_mm_;
  int first_phase_ = 0;  // its counter
  int phases_ = 0;
  std::size_t frames_given_ = 0;
};

}  // namespace tactus::io
