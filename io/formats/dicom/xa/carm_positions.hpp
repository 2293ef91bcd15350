// Each frame's C-arm and table, by PS3.3 C.8.7.4 and C.8.7.5, and by C.8.19.6 for enhanced images.
#pragma once

#include <span>
#include <vector>

#include "io/carm/carm_position.hpp"
#include "io/formats/dicom/file.hpp"

namespace tactus::io::dicom {

/// Returns nothing for a file of another kind than a C-arm's. What the file leaves in doubt is unknown.
std::vector<CarmPosition> read_carm_positions(const File& file, int frames);

/// Adds what an XA image can hold of its frames' positions, and does not say yet.
void put_carm_positions(DcmItem& image, std::span<const CarmPosition> positions);

}  // namespace tactus::io::dicom
