// From files of X-ray frames and geometry to a tomographic scan in memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/study.hpp"
#include "recon/tomo/problem.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools {

struct TomoScan {
  tomo::Problem problem;
  io::Study study;
};

/// --geometry and the detector's options.
std::vector<Option> tomo_input_options();

/// All darks and flats of the file make one calibration, wherever they come. `checkpoint` is called for each
/// frame, and may throw. What was skipped or assumed is added to `notes`.
TomoScan read_tomo_scan(const Arguments& arguments, const tomo::Options& options,
                        const std::function<void()>& checkpoint, std::vector<std::string>& notes);

}  // namespace tactus::tools
