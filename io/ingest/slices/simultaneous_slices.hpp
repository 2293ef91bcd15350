// Slices that are excited at once, and told apart by their phase in each partition. See
// docs/methods/slices.md.
#pragma once

#include <array>
#include <bitset>
#include <map>
#include <optional>
#include <vector>

#include "io/frame_source.hpp"
#include "io/ingest/readout.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"

namespace tactus::io {

/// Returns how many slices are excited at once, by the options or else by the header.
int simultaneous_slices_of(const mrd::ScanHeader& header, const ReadoutOptions& options);

std::vector<float> evenly_spaced_mm(int slices, float spacing_mm);

/// A group of such slices has one slice counter, and its readouts make one frame until that is split.
class SimultaneousSlices {
 public:
  static constexpr int kMostSlices = 5;

  /// Throws an Error unless the header or the options tell the slices' places and phases.
  SimultaneousSlices(const mrd::ScanHeader& header, const SourceOptions& options);

  int count() const { return count_; }
  const std::vector<float>& offsets_mm(std::size_t group) const {
    return offsets_mm_[group < offsets_mm_.size() ? group : 0];
  }
  /// Returns the p for which the readout has slice s with the phase exp(−2πi p s / count).
  int partition_of(const mrd::EncodingCounters& counters) const {
    return partition_of(counters.kspace_encode_step_2);
  }
  int partition_of(int counter) const { return counter * step_ % count_; }

  /// Takes each imaging readout, and leaves its flag only if it ends the frame and not just its partition.
  /// A readout that ends a partition of a frame that has already started is marked as late.
  void mark_frames(Readout& readout, int line);

  /// Returns the readouts of the frame's lowest partition. Throws an Error if it has no other.
  Kspace lowest_partition(const Kspace& frame, const FrameHistory& history) const;
  /// Gives each partition an encoding, with the label of the slice of that number.
  void split(KspaceFrame& frame, const FrameHistory& history) const;

 private:
  struct OpenFrame {
    int repetition = 0;
    int phase = 0;
    int average = 0;
    std::array<int, kMostSlices> readouts{};  // of the highest average
    int line = 0;
    int readouts_of_line = 0;
    int readouts_of_line_before = 0;
    std::bitset<kMostSlices> flagged = {};
    bool has_ended = false;

    void add(const Readout& readout, int its_line);
  };

  /// Judges the scan's first flag, since only the next readout tells whether each partition has one.
  bool looks_whole(const OpenFrame& open) const;

  int count_;
  int last_line_;
  int step_ = 1;  // from one value of the counter to the next, in partitions
  std::vector<std::vector<float>> offsets_mm_;
  std::map<SeriesKey, OpenFrame> open_;
  std::optional<bool> flags_each_partition_;
};

}  // namespace tactus::io
