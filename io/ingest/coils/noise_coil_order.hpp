#pragma once

#include <string>
#include <vector>

#include "io/mrd/acquisition.hpp"

namespace tactus::io {

/// Puts the noise scans of another measurement into the order of a scan's coils, by the names in both
/// headers. Where the names tell nothing, the noise scans stay as they are, and their channel mask decides.
class NoiseCoilOrder {
 public:
  /// Throws an Error if one of the scan's coils was not measured.
  NoiseCoilOrder(const std::vector<std::string>& measured_coils, const std::vector<std::string>& scan_coils);

  /// The samples of `noise` last until the next call.
  void apply(mrd::Acquisition& noise);

 private:
  std::vector<std::size_t> channels_;  ///< The noise scans' channel for each of the scan's.
  std::vector<Complex> values_;
};

}  // namespace tactus::io
