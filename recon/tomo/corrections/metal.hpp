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

/// Without a threshold, it chooses one. Gives way to urgent work.
FoundMetal find_metal(Stream& stream, const BinnedScan& scan, std::optional<double> threshold_per_mm);

/// Returns the part of a grid that holds all metal within it, if there is any.
std::optional<VoxelGrid> metal_part(const VoxelGrid& grid, const MetalModel& metal);

/// Copies the metal from `part`, which was reconstructed with it, into `volume`. Both are in the options'
/// units. Gives way to urgent work.
void restore_metal(Stream& stream, const MetalModel& metal, const Options& options, const Volume& part,
                   Volume& volume);

}  // namespace tactus::tomo
