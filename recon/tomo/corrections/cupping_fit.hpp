// Finds hardening and scatter from the cupping that they cause. As in the empirical cupping correction of
// Kachelrieß, Sourbelle and Kalender (2006), each term is reconstructed by itself, and the terms are mixed so
// that the object becomes even. Here the object itself serves as the phantom.
#pragma once

#include "recon/tomo/corrections/binned_scan.hpp"

namespace tactus::tomo {

struct FoundCupping {
  ViewCorrections corrections;  ///< are the given ones, with what was found
  /// Whether nothing was found in a scan in which a usual amount would not have stood out.
  bool is_inconclusive = false;
  bool is_hardening_assumed = false;  ///< since heavy scatter hides it
};

/// Finds what the options ask for. Gives way to urgent work.
FoundCupping fit_cupping(Stream& stream, const BinnedScan& scan, const CorrectionOptions& options);

}  // namespace tactus::tomo
