// DICOM runs of X-ray frames, MR movies and series of slices.
#pragma once

#include "io/formats/dicom/signature.hpp"
#include "io/formats/file_format.hpp"

namespace tactus::io {

OpenDetectorReader open_dicom;
/// The path is a folder, a DICOMDIR, one slice of a series, or a file of many frames.
ReadVolume read_dicom_volume;
CreateImageSink create_dicom_sink;
/// Makes up the UIDs that a study lacks, so that several files of one scan are filed and overlaid together.
void complete_uids(Study& study);
WriteVolume write_dicom_series;
/// Throws an Error unless the folder can be made, or replaced without losing anything but an earlier series.
CheckOutput check_dicom_series_output;

}  // namespace tactus::io
