#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "io/ingest/cine/cine_evidence.hpp"
#include "io/ingest/cine/segmented_cine.hpp"
#include "io/ingest/readout_options.hpp"

namespace tactus::io {

/// Holds the runs of a segmented cine back until their slice is complete, and then gives a frame for each
/// heart phase. The frames of any other scan pass.
class CineAssembler {
 public:
  CineAssembler(const mrd::ScanHeader& header, const ReadoutOptions& options, Notes& notes);

  /// Returns true if the run is a frame that may go on at once. Otherwise the run is moved from. Call pop()
  /// until it returns false first.
  bool passes(KspaceFrame& run, FrameHistory& history, const ScanDescription& scan, const FrameClock& clock);
  /// Ends the scan. Throws an Error if it is a cine without a whole slice.
  void flush();
  bool pop(KspaceFrame& frame, FrameHistory& history);
  /// Whether pop() has more frames of the slice that it gave last.
  bool has_more_phases() const { return !ended_.empty() && ended_.front().has_next(); }

 private:
  struct Progress {
    int runs = 0;
    int phase = -1;
    int readouts_of_first_phase = 0;
    int segment = 0;
    int average = 0;
    int repetition = 0;
    bool is_flagged = false;  // whether it was flagged in the latest beat
    bool was_flagged = true;  // whether it was flagged in the beat before
  };
  struct OpenSlice {
    int number = 0;
    std::vector<PhaseRun> runs = {};
    std::map<SeriesKey, Progress> series = {};
  };

  void act_on_verdict(CineVerdict verdict);
  void end_slice(OpenSlice& slice);
  void add_segment(PhaseRun run);
  bool is_in_last_beat(const OpenSlice& slice) const;
  template <class Condition>
  void end_slices(Condition has_ended);

  Notes& notes_;
  mrd::EncodingHeader header_;
  int stated_phases_;
  float thickness_mm_ = 0;
  std::optional<CartesianSpacing> spacing_;
  bool has_whole_slice_ = false;
  bool has_incomplete_slice_ = false;
  std::optional<CineEvidence> evidence_;  // There is none if a setting decides.
  CineVerdict verdict_ = CineVerdict::kFrames;
  std::deque<PhaseRun> undecided_;  // Runs leave from here if they are frames.
  std::vector<OpenSlice> open_;
  std::deque<SegmentedCine> ended_;
  std::size_t held_bytes_ = 0;  // the size of `undecided_` and `open_`
};

}  // namespace tactus::io
