// Reference scans: lines that calibrate the coils and stay out of the image.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "io/ingest/cartesian/epi_correction.hpp"
#include "io/ingest/readout.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"

namespace tactus::io {

/// Turns the columns and line numbers of an encoding space into cycles per field of view of the image.
struct LineGrid {
  KPoint step{1, 1};
  /// A stored trajectory has no centre line, and `step` only scales it.
  std::optional<int> centre_line = {};
};

/// Gathers each slice's reference lines, and hands its frames the latest complete set.
class ReferenceScans {
 public:
  struct Line {
    /// Its positions are columns from the centre and line numbers, or else a stored trajectory.
    Readout readout;
    int number = 0;
    int partition = 0;
    bool is_stored = false;
    std::optional<LineGrid> grid = {};       ///< empty in the encoding space of the images
    std::optional<ReferenceEcho> echo = {};  ///< The line has this if it may still need EPI's corrections.
  };

  ReferenceScans(bool finds_centre_line, EpiCorrection& epi, Notes& notes)
      : finds_centre_line_(finds_centre_line), epi_(epi), notes_(notes) {}

  void add(const Line& line);

  /// Takes the calibration lines out of `frame` if they are a scan of their own, where the header does not
  /// tell. Embedded lines only fill the gaps between the others. The frame may be left empty.
  void take_from(KspaceFrame& frame, FrameHistory& history, const LineGrid& grid);

  /// Returns null if the frame's slice has no reference. `grid` is that of the images.
  std::shared_ptr<const Kspace> reference_of(const KspaceFrame& frame, const FrameHistory& history,
                                             const LineGrid& grid, const std::vector<int>& silenced_coils);

 private:
  /// One pass through the reference lines, with its averages.
  struct Pass {
    Kspace kspace;
    std::set<std::pair<int, int>> lines;  // by number and average
    std::vector<ReferenceEcho> echoes;    // for each readout, or for none
    SeriesKey series;
    int partition = 0;
    int first_line = 0;
    std::uint64_t first_readout = 0;
    std::optional<LineGrid> grid;
    bool is_stored = false;
    bool is_flagged_complete = false;
  };
  struct Slice {
    Pass open;
    Pass ended;  // the latest complete pass, until a frame takes it
    std::optional<int> complete_first_line;
    std::size_t complete_lines = 0;
    std::shared_ptr<const Kspace> placed;
    std::shared_ptr<const Kspace> silenced;  // `placed` without `silenced_coils`
    std::vector<int> silenced_coils;
  };

  static bool end_if_complete(Slice& slice);
  void check_size(std::size_t more_bytes) const;
  Kspace place(Pass pass, const LineGrid& grid, const Kspace& frame);

  bool finds_centre_line_;
  EpiCorrection& epi_;
  Notes& notes_;
  std::map<int, Slice> slices_;
};

/// Returns the grid of the encoding space `other`, whose readouts have `samples`, for the images that `scan`
/// describes.
LineGrid grid_of(const mrd::EncodingHeader& other, const mrd::ScanHeader& scan, int samples);

}  // namespace tactus::io
