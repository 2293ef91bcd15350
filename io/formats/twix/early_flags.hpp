// Flags that end a Cartesian image before it is complete.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "io/formats/twix/readout_header.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/scan.hpp"

namespace tactus::io::twix {

/// Sequences may flag the end of each shot, or each echo of the last one. Such a flag is early if the same
/// image goes on with a new line, or is still to get its first reference scan. A second walk through the
/// records' headers tells that, so no samples are held back.
class EarlyFlags {
 public:
  EarlyFlags(const InputFile& file, const Measurement& measurement, const mrd::ScanHeader& header);

  /// Takes each readout of the measurement in turn, and gives it kEndsEarly if its flags are early.
  void mark(const RecordHeader& record, mrd::AcquisitionHeader& readout);

 private:
  enum class Verdict : std::uint8_t { kOpen, kTrue, kEarly };
  struct Series {
    int repetition = 0;
    int phase = 0;
    std::set<std::pair<int, int>> lines;     ///< of its current image, each with its average
    std::optional<std::uint64_t> open_flag;  ///< the number of the flag on its latest readout
    bool is_first_image = true;
    bool has_late_reference = false;
  };

  void look_ahead();
  void take_line(const mrd::AcquisitionHeader& readout);
  void take_reference(int slice);
  void decide(Series& series, bool is_early);

  ReadoutHeaders ahead_;
  bool has_separate_reference_;
  std::size_t lines_of_interleaved_frame_;
  std::map<SeriesKey, Series> series_;
  std::set<int> slices_with_reference_;
  std::deque<Verdict> verdicts_;  ///< on the flags between the reader and the walk
  std::uint64_t passed_flags_ = 0;
  bool is_over_ = false;
};

}  // namespace tactus::io::twix
