// The one place that knows how scanners and converters really write their data.
#pragma once

#include <optional>
#include <vector>

#include "io/frame_source.hpp"
#include "io/ingest/encoding.hpp"
#include "io/ingest/noise_statistics.hpp"
#include "io/ingest/readout.hpp"
#include "io/ingest/readout_axis.hpp"
#include "io/ingest/spokes.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io {

class Normalizer {
 public:
  Normalizer(mrd::ScanHeader header, const SourceOptions& options, Notes& notes);

  /// Nothing for what is no imaging data. The readout lasts until the next call and while `acquisition` does.
  std::optional<Readout> normalize(const mrd::Acquisition& acquisition);

  /// What only a whole frame allows: a stored trajectory gets its units, repeated Cartesian lines are
  /// averaged. True if the data have changed.
  bool complete(Kspace& frame);

  /// Complete after the first imaging readout.
  const ScanDescription& description() const { return description_; }

 private:
  void add_noise(const mrd::Acquisition& acquisition);
  bool is_imaging(const mrd::Acquisition& acquisition);
  void begin_imaging(const mrd::Acquisition& acquisition);
  void check_like_first(const mrd::AcquisitionHeader& header) const;
  void copy_trajectory(const mrd::Acquisition& acquisition);
  void place_spoke(const mrd::AcquisitionHeader& header, std::int64_t number);
  void count_frames(Readout& readout, std::optional<std::int64_t> spoke);
  void survey(const Kspace& first_frame);
  bool merge_lines(Kspace& frame);
  void place_line(const mrd::AcquisitionHeader& header, CartesianSpacing spacing);
  CoilSamples reversed(const CoilSamples& values);
  bool drop_zeros(const CoilSamples& values);
  FrameLabel label_of(const mrd::AcquisitionHeader& header);

  mrd::ScanHeader header_;
  TrajectoryUnits units_;
  ReadoutOptions options_;
  Notes& notes_;
  Encoding encoding_;
  ScanDescription description_;
  NoiseStatistics noise_;
  int coils_ = 0;  // these two are those of the first imaging readout
  int partition_ = 0;
  std::optional<float> plane_z_;
  std::optional<ReadoutAxis> axis_;  // unless the trajectory is stored
  std::optional<KPoint> trajectory_scale_;
  bool is_surveyed_ = false;
  bool has_averages_ = false;  // by both the header and the counters
  std::vector<int> noisy_coils_;
  float centre_error_ = 0;  // of Cartesian lines, in cycles per field of view
  SpokeCounter spokes_{header_, options_};
  std::map<SeriesKey, std::int64_t> readouts_of_series_;
  std::vector<KPoint> positions_;
  std::vector<Complex> reversed_values_;
};

}  // namespace tactus::io
