// The attributes of the patient and the study, in valid DICOM spelling.
#pragma once

#include "io/formats/dicom/data_set.hpp"
#include "io/study.hpp"

namespace tactus::io::dicom {

Study read_study(const DataSet& attributes);
/// Returns a text that is the same for all files of one patient.
std::string patient_of(const DataSet& attributes);

/// A value that cannot be mended is left empty, and such a UID is made anew.
Attributes study_attributes(const Study& study, bool with_frame_of_reference);
/// Respells invalid numbers, dates and times, and removes what cannot be written again.
void mend(DcmItem& item);

/// Returns the attributes by which a derived image names `source`, and if wanted its series.
Attributes references_to(const DataSet& source, bool with_series);
std::string new_uid();

}  // namespace tactus::io::dicom
