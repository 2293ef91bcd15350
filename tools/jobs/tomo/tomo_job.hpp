#pragma once

#include "tools/jobs/job_kind.hpp"

namespace tactus::service {

std::unique_ptr<JobPlan> plan_tomography(Fields& request, const JobSources& sources);

}  // namespace tactus::service
