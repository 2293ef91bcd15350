#pragma once

#include <map>
#include <memory>
#include <utility>

#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// Whether a Cartesian frame has enough adjacent lines around the centre of k-space to tell the coils'
/// sensitivities.
bool has_calibration_lines(const Kspace& frame, CartesianSpacing spacing);

/// Finds a reference for Cartesian frames that have no calibration lines. It is the first of these that has
/// some: the running mean of such frames' central lines (Breuer et al., MRM 53:981, 2005), the separate
/// reference that came in their plane, and the last frame of that plane that had its own.
class ReferenceLines {
 public:
  explicit ReferenceLines(Notes& notes) : notes_(notes) {}

  /// Sets the frame's `reference`, or clears it. Throws an Error if the lines can never be unfolded.
  void attach(KspaceFrame& frame, CartesianSpacing spacing);
  /// Does the same for simultaneous slices, which need calibration lines in every partition. Each slice gets
  /// a reference of its own, or none does.
  void attach_to_slices(KspaceFrame& frame, CartesianSpacing spacing);
  /// Adds a frame that is yet to be attached to the mean, so that the frames before it unfold too.
  void foresee(const KspaceFrame& frame, CartesianSpacing spacing);
  /// Ends the scan. Throws the Error of attach() if a series had no frame that could be unfolded.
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
    Lines separate = {};
    SliceGeometry separate_place = {};
    bool needs_reference = false;  ///< whether any of its frames has needed one
    bool is_interleaved = false;
    int frames_without_news = 0;
  };

  struct Folding {
    int step = 0;  ///< the step between the lines of the frames that are folded so far
    bool has_unfolded = false;
    bool has_mixed_slices = false;  ///< whether a frame's simultaneous slices had nothing to part them
    std::shared_ptr<const Kspace> separate;  ///< the latest separate reference that its frames have brought
  };

  History& history_of(const KspaceFrame& frame);
  /// Returns true if the frame has brought new lines.
  static bool add_to_mean(const Kspace& frame, CartesianSpacing spacing, int memory, History& history);
  /// Adds a frame's central lines to a mean over about `memory` frames.
  static void add(const Kspace& frame, CartesianSpacing spacing, int memory, Lines& lines);
  /// Keeps the lines of a separate reference that is new.
  void take_separate(const KspaceFrame& frame, CartesianSpacing spacing, History& history);
  static bool has_near_separate(const KspaceFrame& frame, const History& history);
  /// Returns null if no candidate has adjacent lines.
  const Lines* best_lines(const KspaceFrame& frame, const History& history) const;
  /// Takes only the adjacent lines around the centre.
  static std::shared_ptr<const Kspace> as_kspace(const Lines& lines, int coils);
  void watch_folding(KspaceFrame& frame, CartesianSpacing spacing, History& history, bool has_new_lines);

  Notes& notes_;
  std::map<std::pair<SeriesKey, int>, History> histories_;  ///< by series and the plane's index
  std::map<SeriesKey, Folding> foldings_;
};

}  // namespace tactus::io
