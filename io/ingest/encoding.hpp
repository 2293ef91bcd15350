// How a scan's k-space relates to its image.
#pragma once

#include <array>
#include <span>

#include "io/mrd/scan_header.hpp"
#include "io/notes.hpp"
#include "io/scan.hpp"

namespace tactus::io {

/// A header's encoded and recon spaces, checked and made consistent. Pairs are x, y.
struct Encoding {
  std::array<int, 2> matrix{};
  std::array<float, 3> field_of_view_mm{};
  std::array<float, 2> step{};   ///< the distance of encoded samples, in cycles per field of view
  std::array<float, 2> width{};  ///< the width of encoded k-space, in cycles per field of view
  int center_line = 0;
};

Encoding resolve_encoding(const mrd::EncodingHeader& header, Notes& notes);

/// Returns how far a trajectory reaches from the centre: the radius of a disc, or half the side of a square.
float trajectory_reach(std::span<const KPoint> trajectory);

/// Returns the factors that turn a trajectory of that reach into cycles per field of view. Throws an Error if
/// `units` is kAuto and the reach fits none.
KPoint trajectory_scale(const Encoding& encoding, TrajectoryUnits units, float reach, Notes& notes);

}  // namespace tactus::io
