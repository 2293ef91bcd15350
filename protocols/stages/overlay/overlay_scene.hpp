// What the settings of an overlay name, read from its files.
#pragma once

#include <string>
#include <vector>

#include "io/scan.hpp"
#include "protocols/model/settings.hpp"
#include "recon/overlay/structures.hpp"

namespace tactus::protocols {

struct OverlayScene {
  /// Throws an Error that names the file or the setting at fault. `ct_hu` stays empty if none is named.
  OverlayScene(const Settings& settings, const io::ScanDescription& scan, Volume& ct_hu);

  /// Says why a frame's view is unknown. The text is empty if it is known.
  std::string objection_to(const io::CarmPosition& position) const;
  /// Returns a frame's view, which has to be known. The table plays no part in it.
  ViewGeometry view_of(const io::CarmPosition& position) const;

  std::vector<overlay::Layer> layers;
  Transform start = kIdentity;
  std::vector<ViewGeometry> fixed_views;  ///< take the place of the frames' own, one for each plane
  int orientation;                        ///< takes the place of the frames' own, unless it is negative
  double stale_ms;
  std::string notes;  ///< has a line for each thing that was skipped or assumed
};

}  // namespace tactus::protocols
