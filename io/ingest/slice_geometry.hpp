// Where the pixels of a readout's image lie.
#pragma once

#include "io/mrd/acquisition.hpp"
#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io {

bool states_orientation(const mrd::AcquisitionHeader& header);

/// Returns the geometry that the readout states, with what is missing filled in.
SliceGeometry stated_geometry(const mrd::AcquisitionHeader& header, Notes& notes);

/// Turns the geometry of data whose signal has exp(+2πi k·x) along the stated directions, as Siemens's has.
/// That is the usual sign along the opposite directions. So no sample changes: the phase stays that of the
/// scanner's own images (conjugating would negate it), pixel N/2 stays at the slice's position, and the axes
/// keep their handedness.
SliceGeometry turned_by_180_degrees(SliceGeometry geometry);

SliceGeometry moved_along_normal(SliceGeometry geometry, float distance_mm);

/// Whether `later` lies further from `earlier` than a slice moves to follow breathing.
bool is_another_plane(const SliceGeometry& earlier, const SliceGeometry& later, float thickness_mm);

/// Whether the two slices are about parallel and share some of their thickness.
bool overlaps(const SliceGeometry& earlier, const SliceGeometry& later, float thickness_mm);

}  // namespace tactus::io
