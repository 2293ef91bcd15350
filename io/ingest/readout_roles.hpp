// What a readout is for, by its flags and the header.
#pragma once

#include "io/ingest/readout.hpp"
#include "io/ingest/readout_options.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"

namespace tactus::io {

enum class ReadoutRole {
  kSkipped,
  kImaging,
  kEpiNavigator,    ///< a phase correction readout of lines without a trajectory
  kReference,       ///< a line of a separate reference scan
  kMaybeReference,  ///< a calibration line, of which only its frame tells whether it is embedded
};

/// Counts the skipped readouts in `notes`. Throws an Error for the images of an encoding space that nobody
/// has chosen or ruled out.
ReadoutRole role_of(const mrd::Acquisition& acquisition, const mrd::ScanHeader& scan,
                    const ReadoutOptions& options, Notes& notes);

/// Without those that the header discards.
CoilSamples kept_samples(const mrd::Acquisition& acquisition);

/// Some converters reserve room for a trajectory and leave it zero.
bool has_trajectory(const mrd::Acquisition& acquisition);

}  // namespace tactus::io
