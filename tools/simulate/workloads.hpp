// Scans to try a protocol on.
#pragma once

#include "protocols/pipeline/split_model.hpp"
#include "recon/mri/phantom/heart_phantom.hpp"

namespace tactus::tools {

protocols::Workload heart_workload(protocols::Protocol protocol, const mri::PhantomOptions& options);
protocols::Workload carm_workload(protocols::Protocol protocol, int side);
/// The frame is fully sampled.
protocols::Workload cartesian_workload(protocols::Protocol protocol, const mri::PhantomOptions& options);
/// Reads a file up to its first image. `trajectory` may be empty.
protocols::Workload read_workload(protocols::Protocol protocol, const std::string& path,
                                  const std::string& trajectory);

}  // namespace tactus::tools
