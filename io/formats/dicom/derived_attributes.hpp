// Which attributes of its input remain true of an output.
#pragma once

#include "io/formats/dicom/modules.hpp"

namespace tactus::io::dicom {

/// The words by which a Derivation Description tells that the central ray misses the image's centre.
inline constexpr std::string_view kOffCentre = "cropped off centre";

/// Keeps what holds for an image of another kind: the patient, the study, the anatomy and the input's series.
void keep_study(DcmItem& image);

/// Keeps what holds for the X-ray movie that was made of the run.
void keep_run(DcmItem& image, const Movie& movie);

/// Removes what refers to frames by their number or place.
void forget_frame_numbers(DcmItem& image);

}  // namespace tactus::io::dicom
