#pragma once

#include <map>
#include <memory>
#include <utility>

#include "io/scan.hpp"

namespace tactus::io {

/// Whether a Cartesian frame has enough adjacent lines around the centre of k-space to tell the coils'
/// sensitivities.
bool has_calibration_lines(const Kspace& frame, CartesianSpacing spacing);

/// Finds a reference for Cartesian frames that have no calibration lines. It is the first of these that has
/// some: the running mean of such frames' central lines (Breuer et al., MRM 53:981, 2005), the scan's
/// separate reference, and the last frame that had its own. Until one has, it is the mean as far as it has
/// come.
class ReferenceLines {
 public:
  /// Sets the frame's `reference`, or clears it. Throws an Error if the lines can never be unfolded.
  void attach(KspaceFrame& frame, CartesianSpacing spacing);
  /// The scan is over. Throws that Error if none of its frames could be unfolded.
  void finish() const;

 private:
  struct Line {
    std::vector<KPoint> positions;
    std::vector<Complex> values;  ///< [coil][sample]
    int count = 0;
  };
  using Lines = std::map<int, Line>;
  struct History {
    std::uint64_t plane_serial = 0;
    Lines mean = {};
    Lines own = {};
    bool needs_reference = false;  ///< since one of its frames did
    bool is_interleaved = false;
    int frames_without_news = 0;
  };

  /// Adds a frame's central lines to a mean over about `memory` frames.
  static void add(const Kspace& frame, CartesianSpacing spacing, int memory, Lines& lines);
  static std::shared_ptr<const Kspace> as_kspace(const Lines& lines, int coils);
  void watch_folding(History& history, bool has_new_lines);

  std::map<std::pair<SeriesKey, int>, History> histories_;  ///< by series and the plane's index
  int folding_step_ = 0;  ///< between the lines of frames that are folded so far
  bool has_unfolded_ = false;
};

}  // namespace tactus::io
