#pragma once

#include "io/study.hpp"
#include "protocols/model/settings.hpp"
#include "recon/tomo/problem.hpp"
#include "tools/jobs/job_client.hpp"

namespace tactus::tools {

/// The service gets every number exactly, so that it makes the same volume. `settings` knows at least
/// protocols::tomo_settings().
tomo::Result reconstruct_remotely(service::JobClient& client, const tomo::Problem& problem,
                                  const protocols::Settings& settings, const io::Study& study);

}  // namespace tactus::tools
