// Whether a scan whose header announces partitions has them.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "io/ingest/readout_roles.hpp"
#include "io/ingest/slices/partition_axis.hpp"

namespace tactus::io {

/// The third axis of a readout's stored trajectory.
struct StoredKz {
  float lowest = 0;
  float highest = 0;
  float rounding = 0;  ///< A rotation leaves errors up to this.

  explicit StoredKz(const mrd::Acquisition& acquisition);
  bool is_flat() const { return highest - lowest <= rounding; }
};

/// Holds the first acquisitions back, until a further partition comes or the first frame is over. Converters
/// announce partitions for 2D scans too, and a flag may end only a partition.
class StackSurvey {
 public:
  static bool is_needed(const mrd::ScanHeader& header);

  /// Both have to outlive it.
  StackSurvey(const mrd::ScanHeader& header, const ReadoutOptions& options)
      : header_(header), options_(options) {}

  /// Keeps a copy. Returns true if the matter is settled.
  bool hold(const mrd::Acquisition& acquisition);

  bool is_stack() const { return counters_.size() > 1 || lattice(); }
  /// Returns the planes of a stored kz, if all have come and are evenly spaced.
  std::optional<KzLattice> lattice() const;
  /// Throws an Error if the stored kz has other planes than the header announces.
  void check_planes() const;
  /// Gives back the oldest acquisition, whose buffers last until the next call.
  bool pop(mrd::Acquisition& acquisition);

 private:
  struct Held {
    alignas(8) mrd::AcquisitionHeader header{};
    std::vector<float> trajectory = {};
    std::vector<Complex> data = {};
  };

  bool follows_first_frame(const mrd::AcquisitionHeader& header);

  const mrd::ScanHeader& header_;
  const ReadoutOptions& options_;
  std::deque<Held> held_;
  Held given_;
  std::size_t bytes_ = 0;
  std::int64_t readouts_ = 0;  // of the first series
  std::set<int> counters_;
  std::set<float> planes_;
  std::optional<mrd::AcquisitionHeader> latest_;  // of the first series
};

}  // namespace tactus::io
