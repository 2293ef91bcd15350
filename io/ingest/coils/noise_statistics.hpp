#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "io/ingest/readout.hpp"
#include "io/mrd/acquisition.hpp"

namespace tactus::io {

/// A bit for each of the receiver's channels that is in use. Many files leave it zero.
using ChannelMask = std::array<std::uint64_t, 16>;

/// The covariance of the coils' noise, gathered from noise scans.
class NoiseStatistics {
 public:
  /// A dwell time of zero is unknown. A scan of other coils starts the statistics anew, as does a long
  /// enough one after scans that tell nothing.
  void add(const CoilSamples& noise, float dwell_time_us, ChannelMask mask);
  /// Leaves out the samples that the header marks as discarded.
  void add(const mrd::Acquisition& noise);

  bool empty() const { return coils_ == 0; }

  /// Returns E[n nᴴ] as [coil][coil] for readouts of that dwell time. Returns nothing if the scans have other
  /// coils, fewer samples than coils, or only zeros.
  std::vector<Complex> covariance(int coils, ChannelMask mask, float dwell_time_us,
                                  float relative_bandwidth) const;

  /// Returns one noise scan, of as many samples as coils, that gives the same covariance as all the added
  /// ones. Its samples lie in `storage`. Returns nothing if the scans are too short or all zero.
  std::optional<mrd::Acquisition> equivalent_readout(std::vector<Complex>& storage) const;

 private:
  bool is_silent() const;
  /// Returns the place of each of these coils among those of the noise scans, or nothing if one is not there.
  std::vector<int> places_of(int coils, const ChannelMask& mask) const;

  int coils_ = 0;
  ChannelMask mask_{};
  std::int64_t samples_ = 0;
  double bandwidth_sum_mhz_ = 0;         // over the samples: noise power is proportional to bandwidth
  std::vector<ComplexOf<double>> sums_;  // the lower triangle
};

}  // namespace tactus::io
