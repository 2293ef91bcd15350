// What a readout is for, by its flags and the header.
#pragma once

#include <optional>

#include "io/ingest/readout.hpp"
#include "io/ingest/readout_options.hpp"
#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"

namespace tactus::io {

enum class ReadoutRole {
  kSkipped,
  kImaging,
  kEpiNavigator,    ///< a phase correction readout that may be one of EPI
  kReference,       ///< a line of a separate reference scan
  kMaybeReference,  ///< a calibration line, of which only its frame tells whether it is embedded
};

/// Counts the skipped readouts in `notes`. Throws an Error for the images of an encoding space that nobody
/// has chosen or ruled out.
ReadoutRole role_of(const mrd::Acquisition& acquisition, const mrd::ScanHeader& scan,
                    const ReadoutOptions& options, Notes& notes);

/// Leaves out the samples that the header discards.
CoilSamples kept_samples(const mrd::Acquisition& acquisition);

/// Some converters reserve room for a trajectory and leave it zero.
bool has_trajectory(const mrd::Acquisition& acquisition);

/// A readout whose stored trajectory runs along one axis, as EPI's lines do.
struct StoredLine {
  bool falls = false;
  bool crosses_centre = false;  ///< whether it passes the centre of k-space
  /// The line passes the other axis here, among the kept samples in the order of rising k.
  double centre_sample = 0;
};
std::optional<StoredLine> stored_line(const mrd::Acquisition& acquisition);

}  // namespace tactus::io
