// PNG, JPEG and GIF pictures, and volumes that are stacks of pictures.
#pragma once

#include <optional>

#include "io/formats/file_format.hpp"

namespace tactus::io {

HasSignature is_png, is_jpeg;
OpenDetectorReader open_png, open_jpeg;
CreateImageSink create_png_sink, create_png_sequence_sink, create_gif_sink;
WriteVolume write_png_labels;

/// Takes the frames of one picture file as slices.
ReadVolume read_picture_stack;
/// Returns nothing if the folder holds DICOM, or no pictures.
std::optional<StoredVolume> read_picture_folder(const std::filesystem::path& folder, Notes& notes);

}  // namespace tactus::io
