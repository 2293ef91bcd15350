// Metal artefact reduction with a prior image, after Meyer, Raupach, Lell, Schmidt and Kachelrieß (2010). The
// trace is filled from the difference to the prior instead of the ratio, which is unstable in air.
#pragma once

#include "recon/tomo/corrections/binned_scan.hpp"
#include "recon/tomo/corrections/view_corrector.hpp"

namespace tactus::tomo {

struct FoundMetal {
  MetalReport report;
  std::shared_ptr<const MetalModel> model;  ///< is null unless the report says that it is reduced
};

struct MetalSearch {
  std::optional<double> threshold_per_mm = {};  ///< default: chosen
  Scatter scatter = {};                         ///< is subtracted for the search alone
  /// Is what a search without that found. A model is made only for notably more metal.
  MetalReport before = {};
};

/// Gives way to urgent work.
FoundMetal find_metal(Stream& stream, const BinnedScan& scan, const MetalSearch& search);

/// Returns the part of a grid that holds all metal within it, if there is any.
std::optional<VoxelGrid> metal_part(const VoxelGrid& grid, const MetalModel& metal);

/// Copies the metal from `part`, which was reconstructed with it, into `volume`. Both are in the options'
/// units. Gives way to urgent work.
void restore_metal(Stream& stream, const MetalModel& metal, const Options& options, const Volume& part,
                   Volume& volume);

}  // namespace tactus::tomo
