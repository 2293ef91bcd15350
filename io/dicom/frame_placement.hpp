// Where and when the frames of a DICOM image were taken.
#pragma once

#include <array>

#include "io/detector/detector_reader.hpp"
#include "io/dicom/data_set.hpp"

namespace tactus::io::dicom {

/// Transverse at the origin, as far as the attributes are silent or implausible.
SliceGeometry read_geometry(const DataSet& attributes, int frame, const DetectorHeader& header);

/// Since midnight.
std::optional<double> read_acquisition_time_ms(const DataSet& attributes, int frame);

std::optional<double> read_trigger_ms(const DataSet& attributes, int frame);

}  // namespace tactus::io::dicom
