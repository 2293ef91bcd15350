#pragma once

#include <cstdint>
#include <list>
#include <map>

#include "io/ingest/readout.hpp"

namespace tactus::io {

/// Gathers readouts into frames, one open frame a series. A frame ends with a readout that says so, when its
/// series' repetition or phase changes, or when its series has fallen silent. Frames leave in the order in
/// which they began, and their storage goes round, so a steady scan allocates nothing.
class FrameAssembler {
 public:
  explicit FrameAssembler(float thickness_mm) : thickness_mm_(thickness_mm) {}

  void push(const Readout& readout);
  /// Ends all open frames: the scan is over.
  void flush();
  /// Swaps the oldest frame, if it has ended, with `frame` and `history`.
  bool pop(KspaceFrame& frame, FrameHistory& history);
  /// The oldest frame as far as it has come, or null.
  const Kspace* growing_frame() const { return queue_.empty() ? nullptr : &queue_.front().frame.kspace; }

 private:
  struct Slot {
    KspaceFrame frame;
    FrameHistory history;
    std::uint64_t last_readout = 0;  // on the clock `readouts_`
    bool has_image_data = false;
    bool has_orientation = false;  // its latest readout
    bool ended = false;
  };
  struct Series {
    Slot* open = nullptr;
    std::uint64_t latest_start = 0;  // when its last two frames began
    std::uint64_t earlier_start = 0;
  };

  Series& series_of(const SeriesKey& key);
  Slot& begin_frame(Series& series, const Readout& readout);
  void end_companions(const Series& flagged);
  static void end_frame(Series& series, FrameHistory::End end = FrameHistory::End::kSilence);
  void append(Slot& slot, const Readout& readout);

  float thickness_mm_;
  std::map<SeriesKey, Series> series_;
  std::list<Slot> queue_;
  std::list<Slot> spare_;
  std::uint64_t readouts_ = 0;
  std::size_t queued_bytes_ = 0;
};

}  // namespace tactus::io
