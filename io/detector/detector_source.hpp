#pragma once

#include <filesystem>
#include <memory>

#include "io/detector/detector_reader.hpp"
#include "io/frame_source.hpp"

namespace tactus::io {

/// Says when frames keep their slice, contrast and set. X-ray frames are one series, whatever those say.
enum class KeepSeries { kOfPictures, kAlways };

/// Makes the frames of any X-ray format keep the promises of DetectorFrame: one size, one type, linear
/// counts.
std::unique_ptr<FrameSource> open_detector_source(const std::filesystem::path& path, OpenDetectorReader* open,
                                                  const SourceOptions& options,
                                                  KeepSeries series = KeepSeries::kOfPictures);

}  // namespace tactus::io
