// Tells a segmented cine from a real-time scan. Both count heart phases, and start over with each trigger.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "io/ingest/readout.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/time/frame_clock.hpp"

namespace tactus::io {

enum class CineVerdict {
  kFrames,    ///< each run of readouts with one phase counter is a frame
  kOpen,      ///< the next heartbeat has to tell
  kSegments,  ///< the runs of several heartbeats make a frame
};

/// Watches the runs of the scan's first series. A run that is a whole frame by itself settles the matter at
/// once, so real-time scans wait for nothing.
class CineEvidence {
 public:
  CineEvidence(mrd::EncodingHeader header, bool is_retro_gated)
      : header_(std::move(header)), is_retro_gated_(is_retro_gated) {}

  /// Takes every run in turn. Throws an Error if runs that have passed as frames turn out to be segments.
  CineVerdict judge(const KspaceFrame& run, const FrameHistory& history, const ScanDescription& scan,
                    const FrameClock& clock);
  /// Decides for a scan that ends while the verdict is open.
  CineVerdict last_verdict() const;

 private:
  /// The share of k-space that a run has.
  enum class Coverage {
    kWhole,
    kAsStated,    ///< undersampled, with as many readouts as the header leads one to expect of a frame
    kSparse,      ///< all over k-space, but with fewer
    kCentreBand,  ///< neighbouring Cartesian lines
    kOuterBand,
  };
  struct Beat {
    std::vector<KPoint> first_path;
    int segment = 0;
    int average = 0;
    int repetition = 0;
    std::uint32_t first_stamp = 0;
    int runs = 0;
    bool phases_repeat_path = true;
    bool has_one_segment = true;
  };

  Coverage coverage_of(const Kspace& run, const ScanDescription& scan) const;
  bool is_band() const { return coverage_ == Coverage::kCentreBand || coverage_ == Coverage::kOuterBand; }
  void follow_beat(const KspaceFrame& run, const FrameHistory& history, bool begins_beat);
  bool leans_to_real_time(const KspaceFrame& run, const ScanDescription& scan) const;
  bool has_waited_too_long(const FrameLabel& run) const;
  CineVerdict judge_first_run(const FrameHistory& history) const;
  CineVerdict judge_next_beat(const KspaceFrame& run, const FrameHistory& history) const;

  mrd::EncodingHeader header_;
  bool is_retro_gated_;
  std::optional<SeriesKey> series_;
  std::optional<StampClock> clock_;
  std::uint32_t first_stamp_ = 0;
  bool is_first_run_flagged_ = false;
  CineVerdict verdict_ = CineVerdict::kFrames;
  Coverage coverage_ = Coverage::kWhole;
  Beat beat_;
  int beats_ = 0;
  int phase_ = 0;
};

}  // namespace tactus::io
