// Whose images these are, in valid DICOM spelling.
#pragma once

#include "io/formats/dicom/data_set.hpp"
#include "io/study.hpp"

namespace tactus::io::dicom {

Study read_study(const DataSet& attributes);
/// The same for the files of one patient.
std::string patient_of(const DataSet& attributes);

/// What cannot be mended is left empty, or if a UID made anew.
Attributes study_attributes(const Study& study, bool with_frame_of_reference);
/// Respells invalid numbers, dates and times, and removes what cannot be written again.
void mend(DcmItem& item);

/// How a derived image names this one, and if wanted its series.
Attributes references_to(const DataSet& source, bool with_series);
std::string new_uid();

}  // namespace tactus::io::dicom
