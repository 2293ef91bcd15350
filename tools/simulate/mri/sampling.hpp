// How a simulated scan covers k-space and its slices.
#pragma once

#include <complex>
#include <vector>

#include "io/mrd/scan_header.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"

namespace tactus::tools {

enum class Readouts { kRadial, kSpiral, kCartesian };

enum class Slicing {
  kStack,         ///< Each readout is repeated in all partitions. One slice is a stack too.
  kSimultaneous,  ///< The partitions take turns from readout to readout.
};

/// One path through k-space, and the partitions in which it is measured.
struct Shot {
  std::vector<KPoint> nominal;
  std::vector<KPoint> measured;  ///< has the gradient delays
  std::vector<int> partitions;
};

struct Sampling {
  static constexpr double kSpiralReadoutMs = 5;

  Readouts readouts = Readouts::kRadial;
  Slicing slicing = Slicing::kStack;
  int slices = 1;

  /// Each partition gets `body.spokes` spokes or arms.
  std::vector<Shot> shots(const mri::PhantomOptions& body, int frame) const;
  /// Returns the distance from the readouts' position, along the slice direction.
  float height_mm(int slice) const;
  /// Returns the factor of a slice's signal in a partition.
  std::complex<double> encoding(int partition, int slice) const;
  float dwell_time_us(int samples_per_readout) const;
  /// Returns the header of a scan of magnitudes, with the shortest TR.
  io::mrd::ScanHeader header(const mri::PhantomOptions& body) const;
};

}  // namespace tactus::tools
