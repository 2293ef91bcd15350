// The geometry that follows from a C-arm's position, with the isocentre at the origin.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/carm/carm_position.hpp"
#include "io/derivation.hpp"
#include "kernels/extent.hpp"
#include "kernels/math/volume.hpp"

namespace tactus::io {

/// Returns an index into kDetectorOrientations for one of their texts, or −1.
int orientation_named(std::string_view letters);
/// Returns that index for DICOM's Patient Orientation at those angles. It is −1 unless the letters point
/// clearly along two different axes of the detector.
int orientation_from_patient(std::string_view letters, double primary_deg, double secondary_deg);
/// Returns DICOM's Patient Orientation. The angles and the orientation have to be known.
std::string patient_orientation(const CarmPosition& position);
/// Whether the image is seen from the source.
bool is_mirrored(int orientation);

struct CarmGeometry {
  double primary_deg;
  double secondary_deg;
  double source_to_detector_mm;
  double source_to_isocentre_mm;
  std::array<double, 2> spacing_mm;  ///< along a row, then along a column
  int orientation;

  ViewGeometry view() const;
};

/// Names the attributes that the position lacks for a view, apart from its orientation. The text is empty
/// if there are none.
std::string missing_attributes(const CarmPosition& position);
/// The table plays no part in it.
ViewGeometry view_of(const CarmPosition& position);

/// An image that was made of a frame by cropping, binning, flipping and turning.
struct MappedImage {
  Extent frame;
  PixelMap map;
  Extent image;

  // Given what holds for the frame, these return what holds for the image.
  CarmPosition position(CarmPosition of_frame) const;
  ViewGeometry view(const ViewGeometry& of_frame) const;
};

}  // namespace tactus::io
