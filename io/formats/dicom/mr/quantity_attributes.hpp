// How an Enhanced MR image says what its pixels are.
#pragma once

#include "io/formats/dicom/data_set.hpp"
#include "io/image_kinds.hpp"

namespace tactus::io::dicom {

/// The defined terms of PS3.3 C.8.13.1.1.1 and C.8.13.3.
struct PixelTerms {
  std::string_view flavor = "REALTIME";        ///< is value 3 of Image Type
  std::string_view derived_contrast = "NONE";  ///< is value 4
  std::string_view component = "MAGNITUDE";
  std::string_view acquisition_contrast = "UNKNOWN";
};

PixelTerms pixel_terms(ImageKind kind);

/// Returns the functional group that gives stored values their units (PS3.3 C.7.6.16.2.11). It leaves out 0,
/// which is the padding value.
Attribute real_world_mapping(const Quantity& quantity, double slope, double intercept);

}  // namespace tactus::io::dicom
