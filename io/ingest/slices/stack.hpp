// A 3D scan whose partitions all have the same lines, spokes or spirals. See docs/methods/slices.md.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "io/ingest/readout_options.hpp"
#include "io/ingest/slices/partition_transform.hpp"
#include "io/ingest/slices/stack_line.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"

namespace tactus::io {

/// Turns the acquisitions into those of a 2D scan whose slices take turns. Each line is transformed as soon
/// as it has come in all partitions.
class Stack {
 public:
  using Receiver = std::function<void(const mrd::Acquisition&)>;

  /// The header and the options have to outlive it.
  Stack(const mrd::ScanHeader& header, const ReadoutOptions& options, const PartitionAxis& axis,
        Receiver receiver, Notes& notes);

  /// Throws an Error if partitions are missing or differ.
  void push(const mrd::Acquisition& acquisition);
  /// Ends the scan.
  void flush();

 private:
  using Lines = std::list<StackLine>;
  /// The frame of one slab, echo and set that is under way.
  struct Volume {
    Lines open;
    int repetition = 0;
    int phase = 0;
    int whole_lines = 0;
    int flags = 0;  // how many of its readouts were flagged as last
  };

  int partition_of(const mrd::Acquisition& readout) const;
  Lines::iterator add_to(Lines& lines, const mrd::Acquisition& readout, int partition);
  void add_imaging(const mrd::Acquisition& readout);
  /// Deals with the lines that still lack partitions: those of one phase, or else all.
  void end_volume(Volume& volume, std::optional<int> phase = {});
  void take_reference_block(Lines& lines);
  [[noreturn]] void refuse(const Lines& lacking, int whole_lines) const;
  void send_line(StackLine& line, bool ends_frame);
  void send_references();
  /// Sends a row of the line for each slice.
  void send_slices(const StackLine& line, int first_row, bool ends_frame);
  void send_as_slice(mrd::Acquisition readout, int slice);
  void recycle(Lines& lines, Lines::iterator line);

  const mrd::ScanHeader& header_;
  const ReadoutOptions& options_;
  PartitionAxis axis_;
  int sign_;
  PartitionTransform transform_{axis_, sign_};
  Receiver receiver_;
  Notes& notes_;
  std::map<SeriesKey, Volume> volumes_;
  Lines references_;
  Lines spare_;
  std::size_t open_bytes_ = 0;
  bool has_whole_volume_ = false;
  int flags_in_volume_ = 0;  // as the first whole one had them
};

}  // namespace tactus::io
