#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/scan.hpp"

namespace tactus::io {

inline constexpr KPoint kNoPosition{NAN, NAN};

/// A view of the samples of one readout, for all coils.
struct CoilSamples {
  const Complex* data = nullptr;
  int coils = 0;
  int samples = 0;
  std::size_t coil_stride = 0;

  std::span<const Complex> coil(int index) const {
    return {data + index * coil_stride, static_cast<std::size_t>(samples)};
  }
};

/// What is still open about a line, until its frame is whole.
struct ReadoutKind {
  bool may_be_reference = false;         ///< a calibration line, under a header that does not tell its mode
  bool is_reversed_uncorrected = false;  ///< no navigators tell how it differs from the forward lines
  std::uint8_t partition = 0;            ///< of simultaneous slices
};

/// An imaging readout, with the habits of scanners and converters taken out.
struct Readout {
  FrameLabel label;
  bool ends_frame = false;
  std::span<const KPoint> positions;
  CoilSamples values;
  std::uint64_t number = 0;  ///< its place among the scan's acquisitions
  std::uint16_t segment = 0;
  std::uint16_t average = 0;
  ReadoutKind kind = {};
  bool has_orientation = true;  ///< Otherwise the label's orientation is assumed.
  float dwell_time_us = 0;
  int discarded_samples = 0;
  bool follows_frame = false;  ///< whether only this readout shows that a flag has ended its series' frame
  bool is_late = false;        ///< whether its frame has started without it, so that it is left out
};

/// How a frame came about, which its k-space does not show.
struct FrameHistory {
  enum class End { kSilence, kFlag, kNextPhase, kNextRepetition };

  std::vector<ReadoutKind> kinds = {};  ///< for each readout
  std::uint64_t last_readout = 0;       ///< its Readout::number
  int first_segment = 0;
  int last_segment = 0;
  int last_average = 0;
  bool has_averages = false;  ///< whether the counter of averages changes
  End end = End::kSilence;
  bool next_phase_repeats_path =
      false;              ///< whether the next phase began with this frame's first line or spoke
  int plane_changes = 0;  ///< how often the plane changes from one readout to the next
  int readouts_before_change = 0;
  bool leaves_slice = false;  ///< whether one of those changes tilts it, or moves it by its thickness
  SliceGeometry last_plane = {};
  bool is_cine = false;    ///< whether it is merged from several heartbeats
  bool is_edited = false;  ///< as KspaceFrame::is_edited
};

}  // namespace tactus::io
