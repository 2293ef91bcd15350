// The job `replay`: a scan through any protocol. Only its command can pace the scan and stream its images
// to files, so that runs a local scan by itself, and not through a JobRunner.
#pragma once

#include "tools/jobs/job_kind.hpp"

namespace tactus::tools {

JobKind replay_kind();
Command replay_command();
/// Runs `replay --server`, and returns the exit status.
int replay_remotely(const Arguments& arguments);

}  // namespace tactus::tools
