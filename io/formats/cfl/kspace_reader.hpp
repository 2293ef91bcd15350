#pragma once

#include <filesystem>
#include <memory>

#include "io/acquisition_reader.hpp"
#include "io/frame_source.hpp"

namespace tactus::io::cfl {

/// [1, sample, readout, coil] with a trajectory, else Cartesian [x, y, 1, coil].
/// The units in `options` are not kAuto.
std::unique_ptr<AcquisitionReader> open_kspace(const std::filesystem::path& path,
                                               const SourceOptions& options);

}  // namespace tactus::io::cfl
