#pragma once

#include "protocols/model/settings.hpp"
#include "recon/analysis/random_walker.hpp"
#include "tools/jobs/job_client.hpp"

namespace tactus::tools {

/// As a job of the client's service.
walker::Result segment_remotely(service::JobClient& client, const walker::Problem& problem,
                                const protocols::Settings& settings, bool keeps_probabilities);

}  // namespace tactus::tools
