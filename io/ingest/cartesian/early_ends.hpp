// Flags that end a frame of spokes, but come too early for an image of lines. A header may call spokes
// Cartesian, so the reader of a file only marks such flags, and they are dropped once the readouts are known
// to be lines.
#pragma once

#include "io/ingest/readout_options.hpp"
#include "io/ingest/readout_roles.hpp"
#include "io/mrd/scan_header.hpp"

namespace tactus::io {

/// This is MRD's first user flag. It has this meaning only if the header has the user parameter below.
inline constexpr std::uint64_t kEndsEarly = mrd::flag(57);
inline constexpr const char* kMarksEarlyEnds = "marks_early_ends";

inline mrd::Acquisition without_early_end(mrd::Acquisition readout, const mrd::ScanHeader& header,
                                          const ReadoutOptions& options) {
  const bool is_line = options.spokes.kind == SpokeOrder::Kind::kStored && !has_trajectory(readout);
  if (is_line && readout.header.has_any(kEndsEarly) && header.sequence.user_numbers.contains(kMarksEarlyEnds))
    readout.header.flags &= ~(mrd::kLastInSlice | mrd::kLastInRepetition);
  return readout;
}

}  // namespace tactus::io
