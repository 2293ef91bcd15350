// The one place that knows how scanners and converters really write their data.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "io/frame_source.hpp"
#include "io/ingest/cartesian/epi_correction.hpp"
#include "io/ingest/cartesian/reference_scans.hpp"
#include "io/ingest/coils/noise_statistics.hpp"
#include "io/ingest/encoding.hpp"
#include "io/ingest/radial/spokes.hpp"
#include "io/ingest/readout.hpp"
#include "io/ingest/readout_axis.hpp"
#include "io/ingest/readout_roles.hpp"
#include "io/ingest/slices/excitation.hpp"
#include "io/ingest/slices/partition_axis.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io {

class Normalizer {
 public:
  Normalizer(mrd::ScanHeader header, const SourceOptions& options, Notes& notes);

  /// Says that the readouts will be those of a stack's slices. Call it before the first imaging readout.
  void expect_stack(const PartitionAxis& axis);

  /// Returns nothing for what is no imaging data. The readout lasts until the next call, and while
  /// `acquisition` does.
  std::optional<Readout> normalize(const mrd::Acquisition& acquisition);

  /// Takes out a reference scan that only its frame could tell from embedded lines. Returns false if nothing
  /// is left.
  bool take_reference(KspaceFrame& frame, FrameHistory& history);

  /// Does what only a whole frame allows: a stored trajectory gets its units, repeated Cartesian lines are
  /// averaged, and the frame gets its reference. Simultaneous slices get an encoding each. Returns true if
  /// the data have changed.
  /// The scan is judged by its first frame, or by `typical` if that comes with it.
  bool complete(KspaceFrame& frame, FrameHistory& history, const Kspace* typical);

  /// The header's base is the encoding that is reconstructed.
  const mrd::ScanHeader& header() const { return header_; }
  const ReadoutOptions& options() const { return options_; }

  /// The description is complete after the first imaging readout.
  const ScanDescription& description() const { return description_; }

 private:
  void add_noise(const mrd::Acquisition& acquisition);
  void add_reference(const mrd::Acquisition& acquisition);
  void add_navigator(const mrd::Acquisition& acquisition);
  bool shares_frame(const mrd::AcquisitionHeader& header) const;
  bool continues_frame(const mrd::AcquisitionHeader& header) const;
  CoilSamples place_stored(const mrd::Acquisition& acquisition);
  std::optional<mrd::AcquisitionHeader> turn_stored_line(const mrd::Acquisition& acquisition,
                                                         CoilSamples& values);
  mrd::AcquisitionHeader with_direction(mrd::AcquisitionHeader header, const StoredLine& line);
  void begin_imaging(const mrd::Acquisition& acquisition);
  void check_like_first(const mrd::AcquisitionHeader& header) const;
  void copy_trajectory(const mrd::Acquisition& acquisition);
  void place_spoke(const mrd::AcquisitionHeader& header, std::int64_t number);
  void count_frames(Readout& readout, std::optional<std::int64_t> spoke);
  void survey(const Kspace& first_frame, const FrameHistory& history);
  bool remove_ghost(KspaceFrame& frame, FrameHistory& history);
  bool merge_lines(Kspace& frame, const FrameHistory& history) const;
  LatticeLine turned_line(const mrd::Acquisition& acquisition);
  void place_line(const mrd::AcquisitionHeader& header, const LatticeLine& line, const LineGrid& grid);
  LineGrid grid() const;
  CoilSamples reversed(const CoilSamples& values);
  bool drop_zeros(const CoilSamples& values);
  Readout readout_of(const mrd::AcquisitionHeader& header, const CoilSamples& values);
  FrameLabel label_of(const mrd::AcquisitionHeader& header);

  mrd::ScanHeader header_;
  TrajectoryUnits units_;
  ReadoutOptions options_;
  Notes& notes_;
  Encoding encoding_;
  ScanDescription description_;
  NoiseStatistics noise_;
  float noise_gain_ = 1;  // from the noise scans to the readouts
  int coils_ = 0;         // of the first imaging readout
  bool has_siemens_sign_ = false;
  ReadoutAxis axis_{header_.is_from_pulseq};  // A stored trajectory does without it.
  std::optional<KPoint> trajectory_scale_;
  std::set<SeriesKey> begun_series_;  // the series that have had a frame
  bool has_lost_frame_ = false;       // whether a frame went to the reference since the last one that passed
  std::uint64_t acquisitions_ = 0;
  std::vector<int> noisy_coils_;
  float centre_error_ = 0;  // The centre of Cartesian lines is off by so many cycles per field of view.
  std::map<SeriesKey, std::optional<LineError>> fitted_ghosts_;
  bool has_navigators_ = false;
  bool has_reversed_lines_ = false;
  bool has_stored_lines_ = false;  // A spoke that lies along an axis is no line.
  bool has_unflagged_falling_lines_ = false;
  std::optional<mrd::AcquisitionHeader> open_line_;  // the latest line, unless it has ended its frame
  SpokeCounter spokes_{header_, options_};
  FirstTurn first_turn_;
  EpiCorrection epi_{header_.encoding(), encoding_, options_, header_.is_siemens(), notes_};
  ReferenceScans references_{options_.finds_centre_line, epi_, notes_};
  std::unique_ptr<Excitation> excitation_;
  std::map<SeriesKey, std::int64_t> readouts_of_series_;
  std::vector<KPoint> positions_;
  std::vector<Complex> reversed_values_;
};

}  // namespace tactus::io
