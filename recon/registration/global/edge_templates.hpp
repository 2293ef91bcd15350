// A CT's edges as they look from all sides.
#pragma once

#include <vector>

#include "kernels/registration/template_sweep.hpp"
#include "recon/registration/levels.hpp"
#include "recon/registration/matcher.hpp"

namespace tactus::registration {

/// Returns points of the volume at which templates are aimed: its middle, or several if it is larger than the
/// field, so that any view of it has one near.
std::vector<Millimetres> choose_anchors(const DensityVolume& volume, double field_mm, int most);

/// Edge points of DRRs from directions all around an anchor. They are in pixels from the anchor's shadow.
struct EdgeTemplates {
  static constexpr int kCount = 300;  ///< so neighbours are 12° apart
  static constexpr int kRadius = 20;  ///< no point lies further out

  /// Casts the DRRs from `distance_mm`, with the search's pixels at the anchor.
  EdgeTemplates(Matcher& matcher, const Search& search, const Millimetres& anchor, double distance_mm);

  /// The template that looks most nearly along a direction of the volume.
  int nearest_to(const Vec3<double>& direction) const;

  /// Each takes the volume's points to axes at the anchor, of which the third is the central ray.
  std::vector<Transform> frames;
  std::vector<EdgePoint> points;  ///< [template][point]
  std::vector<double> norms;      ///< of all edges of each DRR, of which the points are a sample
};

}  // namespace tactus::registration
