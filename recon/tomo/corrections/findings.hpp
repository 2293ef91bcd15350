#pragma once

#include <functional>

#include "recon/tomo/corrections/cupping_fit.hpp"
#include "recon/tomo/corrections/metal.hpp"

namespace tactus::tomo {

struct Findings {
  ViewCorrections corrections;  ///< are the given ones, with what was found
  CorrectionReport report;
  std::vector<std::string> warnings;
};

/// Loads the scan, and finds what the options ask for. Gives way to urgent work. Progress is from 0 to 1.
Findings find_corrections(Stream& stream, BinnedScan scan, const CorrectionOptions& options,
                          const std::function<void(double)>& report_progress);

}  // namespace tactus::tomo
