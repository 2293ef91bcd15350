// How well the edges of a DRR are borne out by its view.
#pragma once

#include "recon/registration/levels.hpp"

namespace tactus::registration {

/// Only the CT's own edges are asked for, so whatever else is in view does not lower these much.
struct EdgeFit {
  /// The correlation of the edges, weighted by the DRR's. It falls with noise and with overlapping bones.
  double agreement = 0;
  /// How well patches of the DRR match where they lie, as a share of how well they would if each could move a
  /// few pixels. Noise and overlap lower both alike, but a pose that only resembles the right one does not.
  double alignment = 0;
  double edge_pixels = 0;  ///< the number of full edges that the DRR's amount to
  int counted_pixels = 0;  ///< of the whole view
};

/// The view and the DRR have the level's matrix.
EdgeFit measure_edge_fit(Stream& stream, const View& view, ArrayView<const float> drr, const Level& level);

}  // namespace tactus::registration
