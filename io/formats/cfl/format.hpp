// BART's pairs of NAME.cfl and NAME.hdr. See docs/formats/mri.md.
#pragma once

#include "io/formats/cfl/cfl_file.hpp"
#include "io/formats/file_format.hpp"

namespace tactus::io {

namespace cfl {

/// Reads [1, sample, readout, coil] with a trajectory, and otherwise Cartesian [x, y, 1, coil].
OpenKspace open_kspace;

}  // namespace cfl

CreateImageSink create_cfl_sink;
CreateRawWriter create_cfl_raw_writer;

}  // namespace tactus::io
