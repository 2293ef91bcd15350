// The heartbeats of one slice, merged into a frame for each heart phase.
#pragma once

#include <optional>
#include <vector>

#include "io/ingest/readout.hpp"
#include "io/mrd/scan_header.hpp"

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
  SegmentedCine(std::vector<PhaseRun> runs, int stated_phases, float thickness_mm);

  /// Returns false if the scan was stopped or has lost a beat. `spacing` is that of a Cartesian scan.
  bool is_whole(const mrd::EncodingHeader& header, std::optional<CartesianSpacing> spacing) const;
  /// Call it before next(). Throws an Error if a beat is so irregular that it cannot be stretched.
  void drop_irregular_beats();

  /// Gives the frames in order of phase, with the echoes and sets of a phase together. Returns false after
  /// the last.
  bool next(KspaceFrame& frame, FrameHistory& history);
  bool has_next() const { return frames_given_ < series_.size() * phases_; }

 private:
  using Beat = std::vector<PhaseRun>;
  struct Series {
    SeriesKey key;
    std::vector<Beat> beats;
  };

  /// Where a phase lies between two runs of a beat.
  struct Place {
    const PhaseRun& earlier;
    const PhaseRun& later;
    float share;
  };

  bool is_irregular(const Beat& beat) const;
  bool is_missed(const Beat& beat, const std::vector<Beat>& beats) const;
  Place place_of(const Beat& beat, int phase) const;
  FrameLabel label_of_phase(const Series& series, int phase) const;
  void append_phase(const Beat& beat, int phase, KspaceFrame& frame, FrameHistory& history) const;

  std::vector<Series> series_;
  float thickness_mm_;
  int first_phase_ = 0;   // the counter of the first phase
  int usual_phases_ = 0;  // the usual number of phases in a beat
  int phases_ = 0;
  std::size_t frames_given_ = 0;
};

}  // namespace tactus::io
