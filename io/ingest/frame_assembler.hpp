#pragma once

#include <cstdint>
#include <list>
#include <map>

#include "io/ingest/readout.hpp"

namespace tactus::io {

/// Gathers readouts into frames, with one open frame for each series. A frame ends with a readout that says
/// so, when its series' repetition or phase changes, or when its series has fallen silent. Frames leave in
/// the order in which they began. Their storage is reused, so a steady scan allocates nothing.
class FrameAssembler {
 public:
  FrameAssembler(float thickness_mm, bool has_partitions)
      : thickness_mm_(thickness_mm), has_partitions_(has_partitions) {}

  void push(const Readout& readout);
  /// Ends all open frames: the scan is over.
  void flush();
  /// Swaps the oldest frame, if it has ended, with `frame` and `history`.
  bool pop(KspaceFrame& frame, FrameHistory& history);
  /// Returns the oldest frame as far as it has come, or null.
  const Kspace* growing_frame() const { return queue_.empty() ? nullptr : &queue_.front().frame.kspace; }
  /// Returns the series' oldest frame. Returns null if it has none, or if that may hold a reference scan.
  const Kspace* queued_frame(const SeriesKey& series) const;

 private:
  struct AssembledFrame {
    KspaceFrame frame;
    FrameHistory history;
    std::uint64_t last_readout = 0;  // the value of `readouts_` at its last readout
    bool has_image_data = false;
    bool has_orientation = false;  // whether its latest readout had one
    bool ended = false;
  };
  struct Series {
    AssembledFrame* open = nullptr;
    std::uint64_t latest_start = 0;  // when its last two frames began
    std::uint64_t earlier_start = 0;
    int readouts = 0;  // of its latest frame, with those that came too late
    bool has_flags = false;
    const Series* ended_with = nullptr;  // the series whose flag ended its last frame
  };

  Series& series_of(const SeriesKey& key);
  AssembledFrame& begin_frame(Series& series, const Readout& readout);
  void end_by_flag(Series& series);
  void end_companions(const Series& flagged, const FrameLabel& label);
  void leave_out(Series& series, const Readout& late);
  static void end_frame(Series& series, FrameHistory::End end = FrameHistory::End::kSilence);
  void append(AssembledFrame& queued, const Readout& readout);

  float thickness_mm_;
  bool has_partitions_;  // whether the frames are those of simultaneous slices
  std::map<SeriesKey, Series> series_;
  std::list<AssembledFrame> queue_;
  std::list<AssembledFrame> spare_;
  std::uint64_t readouts_ = 0;
  std::size_t queued_bytes_ = 0;
};

}  // namespace tactus::io
