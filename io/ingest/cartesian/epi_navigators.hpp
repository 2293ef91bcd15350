// The delay and phase of EPI's forward and reversed lines, measured by readouts without phase encoding.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "io/ingest/readout.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/notes.hpp"

namespace tactus::io {

/// A line holds what it should, but `delay_samples` later and multiplied by exp(i `phase_rad`).
struct LineError {
  double delay_samples = 0;
  double phase_rad = 0;
  bool operator==(const LineError&) const = default;
};

/// Keeps each slice's navigators until its next ones replace them. Reversed readouts come turned round.
class EpiNavigators {
 public:
  /// A frame does not end before its `last_average`.
  EpiNavigators(int last_average, Notes& notes) : last_average_(last_average), notes_(notes) {}

  /// `centre_sample` is where the readout passes k = 0 if nothing is delayed.
  void add(const mrd::AcquisitionHeader& header, const CoilSamples& values, double centre_sample);

  /// Returns the error of an imaging or reference line, or nothing if its slice has had no navigators of both
  /// directions.
  std::optional<LineError> error_of(const mrd::AcquisitionHeader& header);

  /// Returns the error of a line that came before its slice's navigators, by the latest ones.
  std::optional<LineError> error_in_hindsight(const mrd::AcquisitionHeader& header) const;

  struct Navigator {
    std::vector<Complex> values;  ///< [coil][sample], the samples about the centre
    double centre_fraction = 0;   ///< how far the centre lies behind the middle sample
    int segment = 0;
    bool is_reversed = false;
  };

 private:
  struct Shot {
    Navigator forward;     // the sum of its forward navigators
    LineError difference;  // the error of forward against reversed lines
    std::uint64_t serial = 0;
  };
  /// The shot that the later ones of its frame are aligned with.
  struct FirstShot {
    Navigator forward;
    LineError error;
    std::tuple<int, int, int, int> frame;
    int line = 0;
    int average = 0;
    bool is_calibration = false;
  };
  struct Slice {
    std::vector<Navigator> fresh;  // the navigators since the slice's last line
    std::map<int, Shot> shots;     // by segment
    int latest_segment = 0;
    std::optional<FirstShot> first_shot;
    std::uint64_t current_serial = 0;
    LineError forward_error;  // the error of the current shot
    double difference_rad = 0;
  };

  void measure_shots(Slice& slice);
  void begin_shot(Slice& slice, const Shot& shot, const mrd::AcquisitionHeader& header) const;

  int last_average_;
  Notes& notes_;
  std::map<int, Slice> slices_;
  std::uint64_t shots_ = 0;
  std::size_t largest_bytes_ = 0;  // the size of the largest navigator
};

}  // namespace tactus::io
