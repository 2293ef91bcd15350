// Raw files whose trajectory or noise scans lie in another file. Each result reads as if they did not.
#pragma once

#include <filesystem>
#include <memory>

#include "io/acquisition_reader.hpp"
#include "io/ingest/readout_options.hpp"

namespace tactus::io {

/// The trajectory has BART's shape [3, samples, readouts, ...]. It starts over when the scan has more
/// readouts.
std::unique_ptr<AcquisitionReader> with_trajectory(std::unique_ptr<AcquisitionReader> scan,
                                                   const std::filesystem::path& trajectory,
                                                   const ReadoutOptions& options);

/// The noise scans of `noise` come first, with the scan's coils in the scan's order.
std::unique_ptr<AcquisitionReader> with_noise(std::unique_ptr<AcquisitionReader> scan,
                                              std::unique_ptr<AcquisitionReader> noise,
                                              const std::filesystem::path& noise_path);

}  // namespace tactus::io
