#pragma once

#include <array>
#include <vector>

#include "kernels/error.hpp"
#include "recon/registration/registration.hpp"

namespace tactus::registration {

/// A fault of the views or the start, of which the next frame of a scan may be free.
class UnusableViews : public Error {
 public:
  using Error::Error;
};

/// One scale of the search.
struct Level {
  int binning;  ///< is the views' binning
  Extent matrix;
  double pixel_mm;  ///< is a pixel's size at the volume
  const DensityVolume* volume;
  double side;  ///< counts the pixels across the field or the volume, whichever is less
};

/// One global search.
struct Search {
  Level level;
  bool uses_details;  ///< whether the views and the templates lose their local means
  int most_anchors;   ///< each costs a sweep of the templates
  int proposals;
  int refined;  ///< so many of the proposals go on to the finer levels
};

/// The scales of a registration, and where it expects the CT.
struct LevelPlan {
  Millimetres middle;              ///< where the views' beams cross; with one beam, as deep as the start
  bool has_depth;                  ///< whether the beams do cross
  double field_mm;                 ///< is the width of the smallest view's unmasked part there
  std::array<Search, 2> searches;  ///< the second is made if the first finds nothing to believe
  std::vector<Level> levels;       ///< from coarse to fine
  int judged;  ///< is the level at which poses are compared and judged; finer ones only polish
};

/// Throws if sizes disagree, or an option is out of range.
LevelPlan plan_levels(const Problem& problem, const Options& options);

}  // namespace tactus::registration
