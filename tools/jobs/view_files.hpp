// From files of X-ray frames, geometry and masks to the views of a registration.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocols/model/protocol.hpp"
#include "recon/registration/views.hpp"

namespace tactus::tools {

struct ViewFiles {
  std::string frames;
  std::string geometry;          ///< empty to take the C-arm's angles from the frames
  std::string mask;              ///< empty for none
  std::vector<int> selection;    ///< numbers of images, from 0; empty for all
  std::string orientation = {};  ///< as for io::read_carm_geometry()
  protocols::Protocol correction = protocols::load_protocol("xray-correct");
};

/// The frames pass `correction` on the CPU, so darks and flats among them calibrate the rest. `checkpoint` is
/// called for each frame, and may throw. What was skipped or assumed is added to `notes`.
std::vector<registration::View> read_views(const ViewFiles& files, const std::function<void()>& checkpoint,
                                           std::vector<std::string>& notes);

}  // namespace tactus::tools
