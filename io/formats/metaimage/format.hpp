// ITK's MetaImage, as frames or as a volume.
#pragma once

#include "io/formats/file_format.hpp"
#include "io/formats/metaimage/meta_header.hpp"

namespace tactus::io {

TestPath is_named_as_metaimage;
OpenDetectorReader open_metaimage;
ReadVolume read_metaimage;
WriteVolume write_labelled_metaimage;

}  // namespace tactus::io
