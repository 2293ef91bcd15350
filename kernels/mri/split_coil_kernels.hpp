// What a device hands to an all-reduce when it has only some of the coils.
#pragma once

#include "kernels/mri/coil_model.hpp"
#include "kernels/range.hpp"

namespace tactus {

/// Writes one device's part of a vector of all unknowns: its coils' share of the image, their modes, and
/// zeros for the other coils' modes.
struct PlaceOwnUnknowns {
  PartialSums own;
  Range own_modes;  ///< among all modes
  Complex* unknowns;

  TACTUS_PORTABLE void operator()(int i) const {
    const int mode = i - own.image.elements;
    unknowns[i] = mode < 0 ? own(i) : own_modes.contains(mode) ? own(i - own_modes.begin) : Complex{};
  }
};

/// A kernel's sums over its own coils. With their total as its `all_coils`, it acts as if it had every coil.
template <class Kernel>
struct StoreCoilSums {
  using Result = decltype(Kernel{}.coil_sums(0));

  Kernel kernel;
  Result* sums;

  TACTUS_PORTABLE void operator()(int i) const { sums[i] = kernel.coil_sums(i); }
};

}  // namespace tactus
