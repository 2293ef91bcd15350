// What the normalizer does differently for one slice, and for several that are excited at once.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "io/frame_source.hpp"
#include "io/ingest/cartesian/reference_scans.hpp"
#include "io/ingest/readout_roles.hpp"

namespace tactus::io {

class Excitation {
 public:
  /// Adds the slices to `description`. Throws an Error for simultaneous slices that cannot be separated.
  static std::unique_ptr<Excitation> create(const mrd::ScanHeader& header, const SourceOptions& options,
                                            ScanDescription& description, ReferenceScans& references,
                                            Notes& notes);
  virtual ~Excitation() = default;

  /// Judges a calibration line under a header that does not tell its mode.
  virtual ReadoutRole role_of_calibration_line(bool is_within_frame) const = 0;
  virtual void add_reference(const ReferenceScans::Line& line) = 0;

  /// Throws an Error if an imaging readout's partition cannot be that of this scan.
  virtual void check_partition(const mrd::EncodingCounters& counters) = 0;
  /// Returns the kz of the plane in which a readout that begins at `first_kz` has to stay.
  virtual float plane_kz(float first_kz) = 0;
  /// Gives an imaging readout its partition, and says what its flag means for its frame.
  virtual void mark(Readout& readout, const mrd::EncodingCounters& counters, int line) = 0;
  /// Whether further readouts may follow on the same spoke.
  virtual bool repeats_spokes() const = 0;

  /// Returns what of the scan's first frame looks like the frame of a single slice.
  virtual Kspace single_slice_part(const Kspace& frame, const FrameHistory& history,
                                   const Kspace* typical) const = 0;
  /// Gives a frame its encodings and their references. `merge_lines` sees each encoding, and returns true if
  /// it has changed the data. So does this.
  virtual bool complete(KspaceFrame& frame, const FrameHistory& history, const LineGrid& grid,
                        const std::vector<int>& silenced_coils,
                        const std::function<bool(Kspace&)>& merge_lines) = 0;
};

}  // namespace tactus::io
