// The phantoms of the MRI methods beyond one magnitude slice, as the options of `tactus phantom` shape them.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/simulate/mri/simulated_scanner.hpp"

namespace tactus::tools {

// Each takes the options that it shares with the heart as `body`.

ScanDesign flow_design(const Arguments& arguments, const mri::PhantomOptions& body);
ScanDesign thermometry_design(const Arguments& arguments, const mri::PhantomOptions& body);
ScanDesign multiband_design(const Arguments& arguments, const mri::PhantomOptions& body);
ScanDesign stack_design(const Arguments& arguments, const mri::PhantomOptions& body);
ScanDesign spiral_design(const Arguments& arguments, const mri::PhantomOptions& body);

OffResonanceOptions off_resonance_options(const Arguments& arguments);

/// Returns the options that only these phantoms have.
std::vector<Option> method_options();

}  // namespace tactus::tools
