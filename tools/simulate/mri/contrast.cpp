#include "tools/simulate/mri/contrast.hpp"

#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {

std::vector<TrueImage> Contrast::truth(const SeenSlice& slice, int frame) const {
  return {{{}, io::ImageKind::kMagnitude, slice.phantom.true_image(frame, slice.band)}};
}

std::string Contrast::truth_table(const SeenSlice& slice, int frames) const {
  return phantom_truth_table(slice.phantom, slice.matrix, frames);
}

}  // namespace tactus::tools
