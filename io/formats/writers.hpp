// The output formats, each in the folder of its name.
#pragma once

#include <filesystem>
#include <memory>

#include "io/image_shape.hpp"
#include "io/raw_writer.hpp"

namespace tactus::io {

/// The sink gets at least one image before finish(), and only images of that shape.
using CreateImageSink = std::unique_ptr<ImageSink>(const std::filesystem::path&, const ScanDescription&,
                                                   const ImageShape&);
CreateImageSink create_hdf5_sink, create_cfl_sink, create_png_sink, create_png_sequence_sink, create_gif_sink,
    create_tiff_sink, create_dicom_sink;

using CreateRawWriter = decltype(create_raw_writer);
CreateRawWriter create_hdf5_raw_writer, create_cfl_raw_writer;

}  // namespace tactus::io
